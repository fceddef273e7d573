"""Source models: one file for each kind of structure that identifies sources."""
