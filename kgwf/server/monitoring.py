"""Writes the server's metrics in Prometheus's text format."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from time import process_time

from kgwf import views

MEDIA_TYPE = "text/plain; version=0.0.4"
_BUCKETS = (0.005, 0.025, 0.1, 0.5, 2.5, 10, float("inf"))


class Traffic:
    """Counts requests for the metrics. Only the event loop's thread touches it."""

    def __init__(self) -> None:
        self._requests: Counter[tuple[str, int]] = Counter()
        self._buckets: dict[str, list[int]] = {}
        self._seconds: dict[str, float] = {}

    def note(self, operation: str, status: int, seconds: float) -> None:
        self._requests[operation, status] += 1
        counts = self._buckets.setdefault(operation, [0] * len(_BUCKETS))
        counts[bisect_left(_BUCKETS, seconds)] += 1
        self._seconds[operation] = self._seconds.get(operation, 0) + seconds

    def lines(self) -> Iterator[str]:
        name = "kgwf_requests_total"
        yield _head(name, "counter", "HTTP requests.")
        for (operation, status), count in sorted(self._requests.items()):
            yield f'{name}{{operation="{operation}",status="{status}"}} {count}'
        name = "kgwf_request_seconds"
        yield _head(name, "histogram", "How long requests took.")
        for operation, counts in sorted(self._buckets.items()):
            label = f'operation="{operation}"'
            for bound, count in zip(_BUCKETS, accumulate(counts), strict=True):
                yield f'{name}_bucket{{{label},le="{str(bound).replace("inf", "+Inf")}"}} {count}'
            yield f"{name}_sum{{{label}}} {self._seconds[operation]:.6f}"
            yield f"{name}_count{{{label}}} {sum(counts)}"


def _head(name: str, kind: str, help: str) -> str:
    return f"# HELP {name} {help}\n# TYPE {name} {kind}"


def _label(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")


def exposition(
    stats: views.Stats | None, health: views.Health, traffic: Traffic, *, is_shared: bool = False
) -> str:
    """Write all metrics. There are no `stats` while a shared journal cannot be followed."""
    lines = [*_of_store(stats)] if stats else []
    lines += _one("kgwf_healthy", "gauge", "1 if the engine can do its work.", int(health.ok))
    if is_shared:
        leads = int(health.role == "leader")
        lines += _one("kgwf_leader", "gauge", "1 if this server is the leader.", leads)
    lines += _one("process_cpu_seconds_total", "counter", "CPU time.", round(process_time(), 3))
    return "\n".join([*lines, *traffic.lines(), ""])


def _one(name: str, kind: str, help: str, value: float) -> tuple[str, str]:
    return _head(name, kind, help), f"{name} {value}"


def _of_store(stats: views.Stats) -> Iterator[str]:
    yield _head("kgwf_cases", "gauge", "Cases by status.")
    yield from (f'kgwf_cases{{status="{status}"}} {n}' for status, n in stats.cases.items())
    yield from _one("kgwf_items", "gauge", "Open work items.", stats.items)
    yield from _one("kgwf_timers", "gauge", "Timers that are set.", stats.timers)
    yield from _one("kgwf_incidents", "gauge", "Open incidents.", stats.incidents)
    yield from _one(
        "kgwf_steps_total", "counter", "Commands that have changed a case.", stats.steps
    )
    yield _head("kgwf_task_work", "gauge", "Open items, waits and incidents at each task.")
    for task in stats.tasks:
        place = f'workflow="{_label(task.workflow)}",version="{task.version}"'
        for state in ("waiting", "started", "suspended", "failed", "awaiting"):
            labels = f'{place},task="{_label(task.path)}",state="{state}"'
            yield f"kgwf_task_work{{{labels}}} {getattr(task, state)}"
