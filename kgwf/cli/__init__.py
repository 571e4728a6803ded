"""The command line, with a module for each group of commands.

Start with `declaring`, which says how to add a command, and then read a small group such as
`leases`. `app` is the program itself, and all that is printed goes through `output`.
"""

from kgwf.system import collector

with collector.paused():
    from kgwf.cli.app import main

__all__ = ["main"]
