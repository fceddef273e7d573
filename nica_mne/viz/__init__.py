"""Figures from arrays. Each takes ``axes`` and ``show``, and returns its figure."""
