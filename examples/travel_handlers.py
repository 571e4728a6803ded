"""Handlers for travel.ttl, which stand in for an airline, a hotel and a bank.

The airline is busy at the first attempt, Atlantis has no rooms, and a budget under 800 is declined.
"""

from kgwf import TaskError

PRICE = 800


def book_flight(item):
    if item.attempt == 1:
        raise TaskError("busy", "the airline asks to try again")
    # Every attempt has the same key, so a real airline could tell a repeat from a new booking.
    return {"flight": f"FL-{item.idempotency_key[:6]}"}


async def book_hotel(item):
    if item.data["city"] == "Atlantis":
        raise TaskError("soldOut", "no room is free")
    return {"hotel": f"HO-{item.idempotency_key[:6]}"}


def charge(item):
    if item.data["budget"] < PRICE:
        raise TaskError("declined", f"the trip costs {PRICE}")


def cancel_flight(item):
    print("cancelled the flight", item.data["flight"])


def cancel_hotel(item):
    print("cancelled the hotel", item.data["hotel"])
