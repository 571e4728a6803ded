"""What a command does to a case, with no I/O.

The functions here *decide*: they look at a case, ask the firing rule, evaluate expressions, and
emit events through a `Step`. Only `apply` changes a case, and it needs nothing but the event and
the spec, so replaying the events gives the same state.

A case is a tree of parts. Its root runs the workflow's net. Each task that is enabled or busy has
an activity below the net instance (its *scope*); the activity of a sub-net task is a scope in turn,
and that of a multi-instance task has the instances below it. Timers and incidents hang on the
activity that they concern. No decision calls upwards: it *touches* the parent, and `settle` then
lets each touched part go on.
"""
