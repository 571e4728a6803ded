"""Everything that can be asked of an engine, each defined once, as a function of its `Core`.

`Engine` makes methods of them. Their signatures and docstrings are the public API.
"""
