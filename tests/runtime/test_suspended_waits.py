"""A suspension does not let a late message or signal win against a deadline."""

from datetime import timedelta

import pytest

TIMER = 'wf:timer [ wf:after "P1D" ; wf:onExpiry {} ]'
NETS = {
    "own": f":w wf:start :wait . :wait wf:next :inTime ; {TIMER.format(':late')} .",
    "rival": f""":w wf:start :wait, :clock . :wait wf:next :inTime .
        :clock a wf:RoutingTask ; {TIMER.format("wf:continue")} ; wf:next :late .""",
    "around": f""":w wf:start :sub . :n a wf:Net ; wf:start :wait . :wait wf:next wf:end .
        :sub a wf:Task ; wf:subnet :n ; wf:next :inTime ; {TIMER.format(":late")} .""",
}


@pytest.mark.parametrize("timer", NETS)
@pytest.mark.parametrize("kind", ["message", "signal"])
@pytest.mark.parametrize(("hours", "route"), [(23, "inTime"), (24, "late")])
def test_the_time_of_sending_decides(bench, clock, timer, kind, hours, route):
    run = bench.launch(f""":w a wf:Workflow . {NETS[timer]}
        :wait a wf:Task ; wf:awaits [ wf:{kind} "s" ] .
        :inTime a wf:Task ; wf:next wf:end . :late a wf:Task ; wf:next wf:end .""")
    bench.engine.suspend(run.id)
    clock.advance(timedelta(hours=hours))
    if kind == "message":
        bench.engine.send("s", keep=timedelta(days=9))
    else:
        bench.engine.signal("s")
    clock.advance(timedelta(days=1))
    bench.reopen().resume(run.id)
    bench.engine.run()
    assert run.open == [route]
