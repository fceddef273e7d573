"""What a fit leaves: the map from a recording to its sources, how it is built, and its file."""
