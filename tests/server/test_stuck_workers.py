"""Handlers that hang use up no workers, and `health` tells of work that no one does."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest

from kgwf import limits

PATIENCE = 20  # seconds; only a test that fails waits so long
CALL = timedelta(seconds=limits.HANDLER_SECONDS)
WAIT = timedelta(seconds=limits.UNATTENDED_SECONDS)
MOMENT = timedelta(seconds=1)


def net(more=""):
    return f"""
    :w a wf:Workflow ; wf:start :a ; wf:variable [ wf:name "hang" ; wf:type xsd:boolean ] .
    :a a wf:Task ; wf:handler "send-mail" ; wf:output "hang" ; {more} wf:next wf:end ."""


class Hanging:
    """A handler that hangs on the items that ask for it, until it is let go."""

    def __init__(self):
        self.cases, self.let_go = [], threading.Event()

    def __call__(self, item):
        if item.data["hang"]:
            self.cases.append(item.case)
            self.let_go.wait(PATIENCE * 4)


@contextmanager
def working(engine):
    hanging = engine.handler("send-mail")(Hanging())
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(engine.work)
        try:
            yield hanging
        finally:
            hanging.let_go.set()
            engine.stop()
        work.result(PATIENCE)


def said(engine):
    return "\n".join(engine.health().problems)


def probes(served):
    return [served.http().get(path).status_code for path in ("/health", "/health/live")]


@pytest.mark.parametrize("remote", [False, True])
def test_hung_handlers_are_replaced_up_to_the_limit(served, until, monkeypatch, remote):
    monkeypatch.setattr(limits, "HUNG_HANDLERS", 4)
    monkeypatch.setattr("kgwf.remote.handling.LOOK_SECONDS", 0.05)
    engine = served.engine
    served.load(net())

    def hang_four():
        cases = engine.launch_many("w", [{"hang": True}] * 4)
        until(lambda: {case.id for case in cases} <= set(hanging.cases))
        for case in cases:
            engine.cancel(case.id)

    with working(served.connect("mailer", "worker") if remote else engine) as hanging:
        hang_four()
        engine.launch("w", {"hang": False})
        until(lambda: engine.stats().cases["completed"] == 1)
        assert probes(served) == [200, 200]
        hang_four()
        last = engine.launch("w", {"hang": False})
        served.clock.advance(WAIT)
        until(lambda: ("stuck or gone" if remote else "no worker is left") in said(engine))
        assert probes(served) == [503, 200 if remote else 503]
        assert engine.case(last.id).status == "running"
        hanging.let_go.set()
        until(lambda: engine.case(last.id).status == "completed")
        until(lambda: probes(served) == [200, 200])


def test_a_quick_handler_that_hangs_keeps_no_batch(bench, until, monkeypatch):
    monkeypatch.setattr("kgwf.handlers.rounds.QUICK_SECONDS", 0.1)
    engine = bench.engine
    bench.load(net())
    engine.launch_many("w", [{"hang": n == 30} for n in range(60)])
    with working(engine):
        until(lambda: engine.stats().cases["completed"] == 59)


def test_hung_calls_do_not_count_against_a_breaker(bench, until):
    engine = bench.engine
    bench.load(net('wf:breaker [ wf:failures 1 ; wf:resetAfter "PT1H" ] ;'))
    with working(engine) as hanging:
        engine.launch("w", {"hang": True})
        engine.cancel(until(lambda: hanging.cases)[0])
        engine.launch("w", {"hang": False})
        until(lambda: engine.stats().cases["completed"] == 1)


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("timer", ["", 'wf:timer [ wf:after "P1D" ; wf:onExpiry wf:continue ] ;'])
def test_health_names_a_long_call_that_no_deadline_allows(served, until, timer, remote):
    served.load(net(timer))
    case = served.engine.launch("w", {"hang": True})
    if remote:
        [item] = served.engine.lease(["send-mail"], "mailer")
        served.engine.extend_lease(item.id, item.lease, 2 * CALL)
    with working(served.engine) as hanging:
        until(lambda: remote or hanging.cases)
        served.clock.advance(CALL - MOMENT)
        assert served.engine.health()
        served.clock.advance(MOMENT)
        assert (case.id in said(served.engine)) == (not timer)
        assert probes(served) == [200 if timer else 503, 200]


def test_health_names_a_handler_that_no_one_runs(served):
    engine = served.engine
    served.load(net())
    engine.handler("send-mial")(lambda item: None)
    first, _ = (engine.launch("w") for _ in range(2))
    served.clock.advance(WAIT - MOMENT)
    assert engine.health()
    served.clock.advance(MOMENT)
    assert all(word in said(engine) for word in (first.id, "'send-mail'", "send-mial", "1 more"))
    assert probes(served) == [503, 200]
    engine.lease(["send-mail"], "mailer")  # a queue that moves is no problem
    assert engine.health()
    served.clock.advance(WAIT)
    engine.handler("send-mail")(lambda item: None)
    assert "nothing calls `run`" in said(engine)
    engine.run()
    assert engine.health()


@pytest.mark.parametrize("role", ["hook", "subscriber"])
def test_a_hook_or_subscriber_that_hangs_fails_both_probes(served, until, monkeypatch, role):
    monkeypatch.setattr(limits, "CALLBACK_SECONDS", 0.05)
    engine, let_go = served.engine, threading.Event()
    policy = ':w wf:policy :p . :p a wf:Policy ; wf:check [ wf:on wf:Completing ; wf:hook "ask" ] .'
    run = served.bench.launch(net() + policy)
    engine.hook("ask")(lambda proposal: role != "hook" or let_go.wait(PATIENCE))
    engine.on("CaseCompleted", lambda event: let_go.wait(PATIENCE))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(run.do, "a")
        until(lambda: role in said(engine))
        assert probes(served) == [503, 503]
        let_go.set()
    assert probes(served) == [200, 200]


def test_a_remote_engine_outlasts_what_its_handlers_and_subscribers_raise(served):
    class Mute:
        @property
        def __class__(self):
            raise GeneratorExit

    def interrupt(_):
        raise KeyboardInterrupt

    remote, heard = served.connect(), []
    served.load(net())
    remote.on("*", interrupt)
    remote.on("CaseLaunched", heard.append)
    remote.handler("send-mail")(lambda i: interrupt(i) if i.data["hang"] else {"hang": Mute()})
    remote.launch_many("w", [{"hang": True}, {"hang": False}])
    remote.run()
    codes = sorted(incident.code for incident in remote.incidents())
    assert (codes, len(heard)) == (["InvalidOutput", "KeyboardInterrupt"], 2)
