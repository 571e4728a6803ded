"""Receipts, replay and snapshots."""
