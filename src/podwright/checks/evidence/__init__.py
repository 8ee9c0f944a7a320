"""Facts that several rules read from specs, statuses, Events and logs."""
