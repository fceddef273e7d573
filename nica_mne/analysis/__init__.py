"""Analyses of fitted models that need no labels."""
