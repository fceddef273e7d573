"""One trainer, the objectives, and the search among candidates."""
