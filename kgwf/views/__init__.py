"""The results that the API returns. Each is a copy, so changing one changes nothing in the engine.

Start with `cases`. Import them all from this package.
"""

from kgwf.views.cases import Case, Incident, Item, Participant, Proposal, Reason
from kgwf.views.history import Difference, Event, Receipt, Verification
from kgwf.views.knowledge import Change, Constraint, FactChange, Knowledge
from kgwf.views.messages import Broadcast, Delivery, Group, Message
from kgwf.views.monitoring import Health, Stats, TaskCount
from kgwf.views.paging import Page
from kgwf.views.workflows import Migration, Start, Variable, Workflow

__all__ = [
    "Broadcast",
    "Case",
    "Change",
    "Constraint",
    "Delivery",
    "Difference",
    "Event",
    "FactChange",
    "Group",
    "Health",
    "Incident",
    "Item",
    "Knowledge",
    "Message",
    "Migration",
    "Page",
    "Participant",
    "Proposal",
    "Reason",
    "Receipt",
    "Start",
    "Stats",
    "TaskCount",
    "Variable",
    "Verification",
    "Workflow",
]
