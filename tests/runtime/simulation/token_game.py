"""BPMN's token game, written from the standard and docs/bpmn.md, with none of the engine's code.

A state is a frozenset of `Thing`s. BPMN leaves open in which order tokens move, so the game follows
every order, and the engine must end up in one of the states that it finds.
"""

from datetime import timedelta
from itertools import count
from typing import NamedTuple

SCOPES = ("process", "subProcess", "transaction", "callActivity", "eventSubProcess")
WAITS = ("message", "signal", "timer", "conditional")


class Thing(NamedTuple):
    # token: before an element; value is its source
    # item: a person's task; a compensation handler's value is the number of the work
    # scope: a running process or sub-process
    # activity: all around one activation of an activity; value is how many runs are left
    # race: an event-based gateway
    # waits: an event that can be triggered; value is its deadline, "spent", "sent" or "thrown"
    # undoes: a compensation event that waits for its handlers; value is the last work before it
    # done: work that can be compensated; value is its number
    # incident: an error that nothing catches
    kind: str
    at: tuple  # its address, which begins with that of the thing that it is in
    value: object = None

    @property
    def id(self):
        return self.at[-1][0]


class Board:
    """A state that is being changed, which notes the constructs that this takes."""

    def __init__(self, game, state):
        self.game, self.things, self.constructs = game, set(state), set()

    def element(self, thing):
        return self.game.elements[thing.id]

    def put(self, kind, within, id, value=None):
        taken = {thing.at for thing in self.things}
        at = next(at for number in count() if (at := (*within, (id, number))) not in taken)
        self.things.add(thing := Thing(kind, at, value))
        return thing

    def set(self, thing, value):
        self.things = self.things - {thing} | {thing._replace(value=value)}

    def parent(self, thing):
        return next((each for each in self.things if each.at == thing.at[:-1]), None)

    def inside(self, at, *kinds):
        return [each for each in self.things if each.at[:-1] == at and each.kind in kinds]

    def remove(self, thing):
        self.things = {each for each in self.things if each.at[: len(thing.at)] != thing.at}

    def clear(self, scope):
        for each in [each for each in self.things if each.at[:-1] == scope.at]:
            if each.kind != "done":
                self.remove(each)

    def leave(self, at, element, targets=None):
        for target in element.targets if targets is None else targets:
            self.put("token", at, target.id, element.id)

    def listen(self, at, event):
        if event.event in WAITS:
            due = event.event == "timer" and self.game.now + timedelta(minutes=event.which)
            self.put("waits", at, event.id, due or None)

    def open(self, at, element):
        scope = self.put("scope", at, element.id)
        self.leave(scope.at, element.inner[0])
        for handler in element.inner:
            if is_handler(handler):
                self.listen(scope.at, handler.inner[0])

    def begin_run(self, activity):
        element = self.element(activity)
        if element.tag == "userTask":
            self.put("item", activity.at, element.id)
        else:
            self.open(activity.at, element)

    def arrive(self, *tokens):
        """Let an element take its tokens."""
        element, at = self.element(tokens[0]), tokens[0].at[:-1]
        scope = self.parent(tokens[0])
        self.things -= set(tokens)
        if element.tag in ("userTask", *SCOPES):
            in_turn = element.marker in ("sequential", "loop")
            activity = self.put("activity", at, element.id, int(in_turn))
            for event in element.boundaries:
                self.listen(activity.at, event)
            for _ in range(2 if element.marker and not in_turn else 1):
                self.begin_run(activity)
        elif element.tag == "decision":
            self.put("item", at, element.id)
        elif element.tag == "eventBasedGateway":
            race = self.put("race", at, element.id)
            for event in element.targets:
                self.listen(race.at, event)
        elif element.tag == "intermediateCatchEvent":
            self.listen(at, element)
        elif element.tag.endswith("Gateway"):
            whens = element.targets.items()
            chosen = [target for target, when in whens if not when or self.game.data.get(when)]
            self.leave(at, element, chosen or [t for t, when in whens if when == "default"])
            self.constructs.add(f"{element.tag} joins {len(tokens)}")
        else:
            self.throw(scope, element)

    def throw(self, scope, event):
        self.constructs.add(f"throw {event.event}")
        if event.event in ("terminate", "cancel"):
            self.clear(scope)
        if event.event in ("compensate", "cancel"):
            self.put("undoes", scope.at, event.id, self.last_work())
        elif event.event == "error":
            self.pass_out(self.put("incident", scope.at, event.id), "error", event.which)
        else:
            self.leave(scope.at, event)
        if event.event == "escalation":
            self.pass_out(Thing("token", (*scope.at, (event.id, 0))), "escalation", event.which)
        elif event.event == "signal":
            self.signal(event.which, "thrown")

    def signal(self, name, how):
        for each in [each for each in self.things if each.kind == "waits"]:
            if (self.element(each).event, self.element(each).which) == ("signal", name):
                self.set(each, how)

    def pass_out(self, thing, kind, code):
        """Give an error, an escalation or a cancellation to the nearest event that catches it."""
        while holder := self.parent(thing):
            element, source, events = self.element(holder), self.element(thing), []
            if holder.kind == "activity":
                events = element.boundaries
            elif holder.kind == "scope" and not (is_handler(source) and source.inner[0].interrupts):
                events = [h.inner[0] for h in element.inner if is_handler(h) and h is not source]
            for wanted in (code, None):
                for event in events:
                    if (event.event, event.which) == (kind, wanted):
                        self.catch(holder, event)
                        return
            thing = holder

    def catch(self, holder, event):
        how = "interrupting" if event.interrupts else "repeating"
        self.constructs |= {f"{event.tag} {how}", f"{event.tag} {event.event}"}
        if event.tag == "startEvent":
            if event.interrupts:
                self.clear(holder)
            self.open(holder.at, event.scope)
        else:
            if event.interrupts:
                self.remove(holder)
            self.leave(holder.at[:-1], event)

    def trigger(self, waiter):
        event, holder = self.element(waiter), self.parent(waiter)
        if event.tag == "intermediateCatchEvent":
            ended = holder if holder.kind == "race" else waiter
            self.remove(ended)
            self.leave(ended.at[:-1], event)
            self.constructs.add("race" if holder.kind == "race" else f"catch {event.event}")
            return
        self.set(waiter, "spent" if event.event in ("conditional", "timer") else None)
        self.catch(holder, event)

    def finish(self, run, choice=None):
        """End an item or a scope, whose work that can be compensated goes to the scope around."""
        element, holder = self.element(run), self.parent(run)
        work = self.inside(run.at, "done") if element.tag != "callActivity" else []
        self.remove(run)
        self.constructs.add(element.tag)
        if holder is None:
            return
        if holder.kind == "undoes":
            self.things -= {t for t in self.things if (t.kind, t.value) == ("done", run.value)}
            self.constructs.add("compensated")
            return
        self.hand_over(work, holder.at)
        if element.is_undone:
            self.put("done", holder.at, element.id, self.last_work() + 1)
        if holder.kind != "activity":
            self.leave(holder.at, element, [each for each in element.targets if each.id == choice])
        elif holder.value:
            self.set(holder, 0)
            self.begin_run(holder)
        elif element.marker == "first" or not self.inside(holder.at, "item", "scope"):
            self.hand_over(self.inside(holder.at, "done"), holder.at[:-1])
            self.remove(holder)
            self.leave(holder.at[:-1], element)
            self.constructs.add(f"marker {element.marker}")

    def hand_over(self, work, at):
        for each in sorted(work, key=lambda each: each.value):
            self.put("done", at, each.id, each.value)

    def last_work(self):
        return max((t.value for t in self.things if t.kind in ("done", "undoes")), default=0)

    def fail(self, item, code):
        self.remove(item)
        self.pass_out(self.put("incident", item.at[:-1], item.id), "error", code)

    def undo_next(self, owner):
        event, scope = self.element(owner), self.parent(owner)
        work = self.inside(scope.at, "done")
        if is_handler(self.element(scope)):
            work += self.inside(scope.at[:-1], "done")
        taken = {each.value for each in self.things if each.kind == "item"}
        if left := [each for each in work if each.value <= owner.value and each.value not in taken]:
            latest = max(left, key=lambda each: each.value)
            self.put("item", owner.at, latest.id, latest.value)
        elif event.event == "cancel":
            self.pass_out(owner, "cancel", None)
        else:
            self.remove(owner)
            self.leave(scope.at, event)

    def steps(self):
        """Return what can happen by itself, each as a method and its arguments."""
        found, first = [], []
        for thing in self.things:
            element = self.element(thing)
            if thing.kind == "token" and (tokens := self.tokens_for(thing, element)):
                found.append((Board.arrive, *tokens))
            elif thing.kind == "undoes" and not self.inside(thing.at, "item"):
                found.append((Board.undo_next, thing))
            elif thing.kind == "scope":
                left = [each for each in self.things if each.at[:-1] == thing.at]
                if all(t.kind == "done" or self.element(t).tag == "startEvent" for t in left):
                    found.append((Board.finish, thing))
            elif thing.kind == "waits" and element.event == "conditional":
                if self.game.data["hot"] != (thing.value == "spent"):
                    found.append(
                        (Board.set, thing, None) if thing.value else (Board.trigger, thing)
                    )
            elif thing.kind == "waits" and thing.value in ("sent", "thrown"):
                is_urgent = thing.value == "thrown" and element.tag != "intermediateCatchEvent"
                (first if is_urgent else found).append((Board.trigger, thing))
        return first or found

    def tokens_for(self, token, element):
        """Return the tokens with which an element can fire."""
        at = token.at[:-1]
        if element.tag not in ("parallelGateway", "inclusiveGateway"):
            return [token]
        here = {
            each.value: each for each in sorted(self.inside(at, "token")) if each.id == element.id
        }
        empty = {source.id for source in element.sources} - here.keys()
        if empty and element.tag == "parallelGateway":
            return []
        for other in self.inside(at, "token", "item", "activity", "race", "waits", "undoes"):
            reached = sources_reached(self.element(other), element)
            if reached & empty and not reached & here.keys():
                return []
        return list(here.values())

    def overdue(self):
        """Return the timers whose turn it is."""
        timers = [t for t in self.things if t.kind == "waits" and hasattr(t.value, "tzinfo")]
        first = min([self.game.clock, *(each.value for each in timers)])
        return [(Board.trigger, each) for each in timers if each.value == first]


def is_handler(element):
    return element.tag == "eventSubProcess"


def sources_reached(element, join):
    """Return the ids of all that a token at the element can reach, without passing the join."""
    found, waiting = set(), [element]
    while waiting:
        if (each := waiting.pop()) is not join and each.id not in found:
            found.add(each.id)
            waiting += [*each.targets, *each.boundaries]
    return found


class Game:
    """All the states in which one case can be, each with the constructs that led to it."""

    def __init__(self, model, data, now):
        self.elements, self.data = model.elements, data
        self.now = self.clock = now  # a case's time does not go back with the clock
        board = Board(self, ())
        board.open((), model.process)
        self.states = {frozenset(board.things): set()}

    def after(self, state, constructs, method, *arguments):
        board = Board(self, state)
        method(board, *arguments)
        return frozenset(board.things), constructs | board.constructs

    def apply(self, method, kind, id, *arguments):
        """Do something to a thing of that kind and id, whichever it is."""
        self.states = dict(
            self.after(state, constructs, method, thing, *arguments)
            for state, constructs in self.states.items()
            for thing in state
            if (thing.kind, thing.id) == (kind, id)
        )

    def signal(self, name):
        states = self.states.items()
        self.states = dict(self.after(*each, Board.signal, name, "sent") for each in states)

    def settle(self, timers_may_wait, most):
        """Go on to the states in which it can only wait. Return False if it finds too many."""
        seen, waiting, self.states = set(self.states), list(self.states.items()), {}
        while waiting and len(seen) < most:
            state, constructs = waiting.pop()
            board = Board(self, state)
            steps, overdue = board.steps(), board.overdue()
            if not steps and (timers_may_wait or not overdue):
                self.states[state] = constructs
            for step in steps or overdue:
                following = self.after(state, constructs, *step)
                if following[0] not in seen:
                    seen.add(following[0])
                    waiting.append(following)
        return not waiting


def outside(state):
    """Return what a user sees of a state: its items, or that it has ended or has an incident."""
    if any(thing.kind == "incident" for thing in state):
        return "incident"
    items = [thing.id + "_un" * bool(thing.value) for thing in state if thing.kind == "item"]
    return sorted(items) if state else "completed"
