"""Why running pods get no traffic, or do not scale."""
