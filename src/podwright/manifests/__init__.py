"""Reads manifests and dumps into a Snapshot."""
