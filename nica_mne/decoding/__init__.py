"""Validation of sources by a linear SVM: features, splits, baselines and statistics."""
