"""Lets every touched activity go on, until the case can only wait."""

from kgwf.case.parts import COMPENSATING, Activity
from kgwf.runtime.flow import compensation, instances, nets
from kgwf.runtime.step import Step


def settle(step: Step) -> None:
    # Depth first, so that a runaway recursion meets its limit before it has spread.
    touched = step.touched
    stack: list[Activity] = []
    asked: dict[Activity, set[str]] = {}
    while touched or stack:
        if len(touched) == 1 and not stack:
            activity, tasks = touched.popitem()
        else:
            for activity in reversed(touched):
                if activity not in asked:
                    stack.append(activity)
                asked.setdefault(activity, set()).update(touched[activity])
            touched.clear()
            activity = stack.pop()
            tasks = asked.pop(activity)
        if activity.id not in step.case.activities:
            continue
        if activity.net:
            nets.advance(step, activity, tasks)
        elif activity.kind == "instances":
            instances.review(step, activity)
        elif activity.kind == "routing" or activity.status == COMPENSATING:
            compensation.proceed(step, activity)
