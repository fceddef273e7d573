"""Accuracy and speed, measured as ratios within one run. Use ``python -m benchmarks.NAME``."""
