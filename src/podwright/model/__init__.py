"""Kubernetes objects, quantities, selectors and the Snapshot that holds them."""
