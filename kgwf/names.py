"""The names of event types, of facts, and of the words that some facts hold.

Each event type and each fact is the `wf:` term of that name. To add one, add a line here and define
the term in ontology/; a new event type also needs an applier in case/apply/. The names are plain
strings at run time. mypy checks their spelling, with the help of tools/mypy_names.py.
"""

from typing import Any, Literal

EventType = Literal[
    # Cases
    "CaseScheduled",
    "CaseLaunched",
    "CaseCompleted",
    "CaseCancelled",
    "CaseSuspended",
    "CaseResumed",
    "CaseMigrated",
    "TaskRenamed",
    "CompensationStarted",
    "CaseCompensated",
    "RegionCancelled",
    # Work items
    "TaskEnabled",
    "TaskStarted",
    "TaskCompleted",
    "TaskSkipped",
    "TaskWithdrawn",
    "TaskCancelled",
    "TaskSuspended",
    "TaskResumed",
    # Other activities
    "ActivityEnabled",
    "ActivityStarted",
    "ActivityCompleted",
    "ActivityCancelled",
    "InstancesPlanned",
    "InstanceAdded",
    "InstanceFailed",
    "InstancesFinished",
    "WorkflowCalled",
    # Tokens and data
    "TaskRouted",
    "TokensTaken",
    "TokensAdded",
    "TokensRemoved",
    "JoinHeld",
    "JoinReleased",
    "FlowResumed",
    "DataSet",
    # Workers and failures
    "TaskLeased",
    "LeaseEnded",
    "LeaseLost",
    "LeaseInterrupted",
    "TaskFailed",
    "TaskRetried",
    "ErrorCaught",
    "EscalationCaught",
    "IncidentOpened",
    "IncidentResolved",
    "UndoRecorded",
    # Timers and messages
    "TimerSet",
    "TimerFired",
    "ReminderDue",
    "MessageAwaited",
    "MessageReceived",
    "SignalAwaited",
    "SignalHeld",
    "SignalReceived",
    # People
    "TaskClaimed",
    "TaskAllocated",
    "TaskDelegated",
    "TaskReassigned",
    "TaskReleased",
    "TaskUnstaffed",
    "TaskAddressed",
    "PrioritySet",
    "ParticipantRecruited",
    "DeedRecalled",
    # Policies and knowledge
    "TaskProposed",
    "TaskVetoed",
    "KnowledgeChanged",
    "ConditionMet",
    # Rules
    "RulesConsulted",
    "ExceptionRaised",
    "ActionRefused",
    "TaskRestarted",
    "CaseRestarted",
    "EndReached",
]

# Facts that an event has, and that its applier copies to a part under the same name.
CopiedFact = Literal[
    "addressedRoles",
    "addressees",
    "allowed",
    "cause",
    "countsFrom",
    "dayOfMonth",
    "deadline",
    "errorCode",
    "firstUndo",
    "generation",
    "handles",
    "heldSignal",
    "holdsTokens",
    "index",
    "needed",
    "performer",
    "purpose",
    "queued",
    "resumesFor",
    "rank",
    "reason",
    "remaining",
    "renamedFrom",
    "result",
    "roles",
    "stage",
    "traceback",
    "undoes",
]

EventFact = Literal[
    CopiedFact,
    "actions",
    "actor",
    "via",
    "assignee",
    "chose",
    "deedOn",
    "deleted",
    "exception",
    "incident",
    "inserted",
    "intoGraph",
    "keyedBy",
    "launchedFor",
    "launchedOn",
    "leasedTo",
    "enclosures",
    "leftover",
    "messageKey",
    "messageName",
    "policyName",
    "record",
    "regionName",
    "renamedItem",
    "renamedTo",
    "renames",
    "resolution",
    "retimed",
    "router",
    "rulePath",
    "scheduledFor",
    "signalName",
    "stalls",
    "task",
    "tokens",
    "tree",
    "treeVersion",
    "version",
    "vetoed",
    "within",
    "worklet",
]

PartFact = Literal[
    CopiedFact,
    "address",
    "awaiting",
    "due",
    "enabledAt",
    "exclusive",
    "failed",
    "finished",
    "holder",
    "instances",
    "kind",
    "launchedAt",
    "interruptions",
    "launchKey",
    "lease",
    "listed",
    "listening",
    "lostLeases",
    "open",
    "openedAt",
    "path",
    "pending",
    "queuedFor",
    "readyFor",
    "reassignments",
    "recruited",
    "released",
    "releasedBy",
    "restarts",
    "runs",
    "undoScope",
    "since",
    "spec",
    "startsWhenHeld",
    "status",
    "suspended",
    "undoneBy",
    "watching",
    "worker",
    "workflow",
]

EventFacts = dict[EventFact, Any]
PartFacts = dict[PartFact, Any]

# A key of `Event.details` in the API.
Detail = EventFact | Literal["nulls", "unverified"]
# What parts are found by across cases, and what kept messages are found by.
IndexedFact = PartFact | Literal["keptFor"]
# What a running net notes about one of its tasks.
Mark = Literal["holdsBack", "timerClosed", "timerExpired"]

# Each type below is named after a fact and lists its values: facts["cause"] is a Cause.

# What a timer is for. Other purposes that begin with "resume " are made by `incidents.postpone`.
Purpose = Literal[
    "expiry", "reminder", "retry", "lease", "attempt", "launch", "start", "resume offer"
]
# The kind of start that launched a case.
LaunchedOn = Literal["cron", "cycle", "at", "message", "signal", "select", "task"]
# Why an incident was opened.
Cause = Literal["expression", "failure", "deadlock", "limit", "policy"]
# What the retry of an incident repeats: preparing to start, the work, routing, or settling the net.
Stage = Literal["prepare", "work", "route", "net"]
# How an incident was closed.
Resolution = Literal[
    "retried",
    "started",
    "completed",
    "skipped",
    "cancelled",
    "expired",
    "its message came",
    "the net moves again",
]
