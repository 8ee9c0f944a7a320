"""Start, move and stop Kubernetes pods without losing a request."""

__version__ = "0.1.0"
