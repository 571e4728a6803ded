"""Holds an open store together: the lock, the caches, and the way of a command to the disk."""
