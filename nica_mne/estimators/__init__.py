"""The estimators, one file a method, with their base classes and the model file."""
