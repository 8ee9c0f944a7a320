"""Wiring and exit codes, one module per command."""
