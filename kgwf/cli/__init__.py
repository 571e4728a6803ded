"""The command line. A module for each group of commands; `registry` says how to add one."""

from kgwf.cli.app import main

__all__ = ["main"]
