"""Talks to a live cluster."""
