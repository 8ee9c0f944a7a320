"""Why stopping a pod loses requests."""
