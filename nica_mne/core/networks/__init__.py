"""The networks, each a stack of restarts."""
