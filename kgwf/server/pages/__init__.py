"""The web pages. They act only through the signed-in user's view of the engine."""

from typing import Any

from fastapi import FastAPI


def install(app: FastAPI, service: Any) -> None:
    """Add the pages, and their style sheet and script, to the application."""
