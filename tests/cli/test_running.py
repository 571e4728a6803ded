"""`kgwf run` and `kgwf work`."""

import signal
import sys
from datetime import UTC, datetime, timedelta

import pytest
from support import EXAMPLES

from kgwf import Engine, ManualClock
from kgwf.cli.session import Session

INVOICE = ("run", EXAMPLES / "invoice.ttl", "--set", "amount=5000")
HANDLERS = ("--handlers", EXAMPLES / "invoice_handlers.py")
posix = pytest.mark.skipif(sys.platform == "win32", reason="it sends signals")


def one_task(terms, variables=""):
    return f":w a wf:Workflow ; {variables} wf:start :a . :a a wf:Task ; {terms} ; wf:next wf:end ."


def test_it_asks_until_an_answer_fits(kgwf):
    answers = ["", "9", "checkSupplier", "low", "", "perhaps", "yes"]
    result = kgwf(*INVOICE, *HANDLERS, "--json", stdin="\r\n".join(answers) + "\r\n")
    assert result.json["status"] == "completed"
    assert result.json["data"] == {"amount": 5000, "risk": "low", "approved": True}
    assert "a number from 1 to 2" in result.err
    assert "expected true or false" in result.err
    assert "Paying 5000" in result.err


def test_the_end_of_input_keeps_the_case_and_a_key_takes_it_up(kgwf):
    stopped = kgwf(*INVOICE, "--key", "k", stdin="\n", status=1)
    assert "the input ended" in stopped.err
    assert "'checkBudget' is enabled" in stopped.out
    assert "Launched case" in stopped.out
    again = kgwf(*INVOICE, "--key", "k", "--auto").out
    assert "already launched" in again
    assert "is completed" in again
    assert len(kgwf("cases", "--json").json) == 1


def test_a_required_output_is_asked_for_again_and_stops_auto(kgwf):
    terms = 'wf:variable [ wf:name "x" ; wf:type xsd:integer ; wf:required true ] ; wf:output "x"'
    file = kgwf.write("net.ttl", one_task(terms))
    assert "a value is required" in kgwf("run", file, stdin="\n3\n").err
    assert "--auto gives no outputs" in kgwf("run", file, "--auto", status=1).err


@pytest.mark.parametrize(
    ("turtle", "why"),
    [
        (one_task('wf:handler "h"'), "waits for the handler 'h'"),
        (one_task('wf:awaits [ wf:message "go" ]'), "waits for the message 'go'"),
        (one_task('wf:timer [ wf:after "P1D" ]').replace("wf:Task", "wf:RoutingTask"), "runs out"),
    ],
)
def test_it_ends_when_the_case_can_only_wait(kgwf, turtle, why):
    assert why in kgwf("run", kgwf.write("net.ttl", turtle), "--auto").out
    assert kgwf("cases", "--json").json[0]["status"] == "running"


def test_it_waits_for_a_timer_as_long_as_it_may(kgwf):
    def delay(length):
        turtle = one_task(f'wf:timer [ wf:after "{length}" ]').replace("wf:Task", "wf:RoutingTask")
        return kgwf.write("net.ttl", turtle)

    assert "is completed" in kgwf("run", delay("PT0.2S"), "--wait", "1h").out
    assert "has not ended" in kgwf("run", delay("P1D"), "--wait", "0.1s").out


def test_it_says_how_to_go_on_with_a_retry(kgwf):
    file = kgwf.write("net.ttl", one_task('wf:handler "h" ; wf:retry [ wf:delay "P1D" ]'))
    handlers = kgwf.write("my h.py", "def h(item): raise OSError")
    told = kgwf("run", file, "--handlers", handlers).out
    assert "does not wait for timers and retries longer than --wait, here 0s" in told
    assert "`kgwf work --handlers 'my h.py'`" in told


def test_it_goes_on_if_another_process_fires_the_timer_first(kgwf, monkeypatch):
    turtle = """:w a wf:Workflow ; wf:start :a . :b a wf:Task ; wf:next wf:end .
        :a a wf:RoutingTask ; wf:timer [ wf:after "PT1H" ] ; wf:next :b ."""
    clock, why = ManualClock(datetime.now(UTC)), Engine.why

    def fire_first(engine, case):
        clock.advance(timedelta(hours=1))
        engine.run()
        return why(engine, case)

    monkeypatch.setattr(Engine, "why", fire_first)
    monkeypatch.setattr(Session, "hold", lambda *_, **__: Engine(kgwf.store, clock=clock))
    assert (
        "is completed" in kgwf("run", kgwf.write("net.ttl", turtle), "--auto", "--wait", "2h").out
    )


def test_auto_gives_up_an_endless_loop(kgwf):
    turtle = """
        :w a wf:Workflow ; wf:start :a ;
            wf:variable [ wf:name "done" ; wf:type xsd:boolean ; wf:default false ] .
        :a a wf:Task ; wf:output "done" ; wf:join wf:XOR ; wf:split wf:XOR ;
            wf:flow [ wf:when "?done" ; wf:to wf:end ] ; wf:otherwise :a ."""
    result = kgwf("run", kgwf.write("net.ttl", turtle), "--auto", "--max-rounds", 60, status=1)
    assert "completed 'a' 60 times" in result.err
    assert len(result.out.splitlines()) < 30


def test_auto_leaves_a_loop_that_a_choice_can_leave(kgwf):
    turtle = """
        :w a wf:Workflow ; wf:start :first . :first a wf:Task ; wf:next :choice .
        :choice a wf:Condition ; wf:next :again, :leave .
        :again a wf:Task ; wf:next :choice . :leave a wf:Task ; wf:next wf:end ."""
    assert "is completed" in kgwf("run", kgwf.write("net.ttl", turtle), "--auto").out


def test_a_handler_that_raises_is_an_incident_on_one_line(kgwf):
    handlers = kgwf.write("h.py", "def h(item):\n    return 1 / 0\n")
    file = kgwf.write("net.ttl", one_task('wf:handler "h"'))
    result = kgwf("run", file, "--handlers", handlers, status=1)
    assert "ZeroDivisionError: division by zero (h.py, line 2)" in result.err
    assert "kgwf resolve" in result.out


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def pay(:\n", "h.py: line 1, column 9"),
        ("\nimport nowhere\n", "No module named 'nowhere' (h.py, line 2)"),
        ("raise SystemExit(0)", "SystemExit"),
        ("from os import remove\n", "defines no function"),
        ("__all__ = 5", "`__all__`"),
    ],
)
def test_a_broken_handlers_file(kgwf, source, message):
    assert message in kgwf.refuses(*INVOICE, "--handlers", kgwf.write("h.py", source))
    assert not kgwf.store.exists()


def test_a_handlers_file_has_neighbours_and_names_with_dashes(kgwf):
    kgwf.write("mail_library.py", "async def send_mail(item):\n    print('sent')\n")
    source = "\ufefffrom mail_library import send_mail\r\n__all__ = ['send_mail']"
    handlers = ("--handlers", kgwf.write("email.py", source))
    kgwf.launch(one_task('wf:handler "send-mail"'))
    assert "Keep one" in kgwf.refuses("work", "--once", *handlers, *handlers)
    result = kgwf("work", "--once", "--json", *handlers)
    assert result.json == {"count": 1}
    assert "sent" in result.err


@posix
def test_ctrl_c_at_a_prompt(kgwf):
    process = kgwf.spawn(*INVOICE)
    while not process.stderr.readline().startswith("register"):
        assert process.poll() is None
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    assert "Traceback" not in process.stderr.read()
    assert "stays in the store" in process.stdout.read()


def working(kgwf):
    """A process whose handler has begun, and goes on when it reads a line."""
    kgwf.launch(one_task('wf:handler "h"'))
    handlers = kgwf.write("h.py", "def h(item):\n    print('begun', flush=True)\n    input()\n")
    process = kgwf.spawn("work", "--handlers", handlers)
    assert process.stdout.readline() == "begun\n"
    return process


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_work_lets_a_handler_finish_on_a_signal(kgwf, number):
    process = working(kgwf)
    process.send_signal(number)
    out, err = process.communicate("\n", timeout=30)
    assert (process.returncode, out) == (0, "Handlers and timers run: 1.\n"), err
    assert kgwf("cases", "--json").json[0]["status"] == "completed"


@posix
def test_a_second_signal_leaves_the_handler_to_be_run_again(kgwf):
    process = working(kgwf)
    process.send_signal(signal.SIGINT)
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) in (130, 143)
    kgwf("work", "--once", "--handlers", kgwf.write("h.py", "def h(item): ..."))
    assert kgwf("cases", "--json").json[0]["status"] == "completed"


def test_an_actor_does_only_their_own_work(kgwf):
    file = kgwf.write("net.ttl", one_task('wf:role "manager"'))
    with kgwf.engine() as engine:
        engine.add_participant("ann", ["manager"])
    assert "has not ended" in kgwf("run", file, "--auto", "--actor", "bob").out
    assert [len(kgwf("items", "--actor", who, "--json").json) for who in ("ann", "bob")] == [1, 0]
    assert "is completed" in kgwf("run", file, "--auto", "--actor", "ann").out


def test_a_missing_value_is_told_with_the_option_that_gives_it(kgwf):
    file = str(EXAMPLES / "invoice.ttl")
    assert "Add --set amount=VALUE." in kgwf("run", file, "--auto", status=1).err
    assert "Add --set amount=VALUE." in kgwf("launch", "invoice", status=1).err
    assert "Add --set" not in kgwf("launch", "invoice", "--set", "amount=x", status=1).err
