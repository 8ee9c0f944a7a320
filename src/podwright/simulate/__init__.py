"""Plays a scenario on a Snapshot in virtual time."""
