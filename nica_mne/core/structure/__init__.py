"""Mixings that are restricted, and the mathematics of what follows from identifiability."""
