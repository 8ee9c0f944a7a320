"""Makes moves on a live cluster."""
