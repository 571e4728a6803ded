"""Defines the results that describe messages, signals and groups of subscribers."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass
class Delivery:
    """What became of a message. It is true when a case has received it."""

    delivered: bool
    case: str | None = None
    kept: bool = False
    duplicate: bool = False  # its id had been sent before, and this is what happened then

    def __bool__(self) -> bool:
        return self.delivered


@dataclass
class Broadcast:
    """What became of a signal."""

    waiting: int  # the tasks that waited for it
    launched: list[str]  # the ids of the cases that it launched
    kept: int  # the launches that are paused, or have become incidents


@dataclass
class Message:
    """A message that is kept for a case to come."""

    message: str
    key: str | None
    data: dict[str, Any]
    expires: datetime


@dataclass
class Group:
    """A group of durable subscribers."""

    name: str
    types: list[str]  # of the events that it last subscribed to
    behind: int  # steps that it has not passed, whatever their events
    failures: int  # in a row
    error: str | None  # the class of what its subscriber last raised
    retry_at: datetime | None
