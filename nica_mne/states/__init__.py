"""Hidden states: their sequence in a recording, and their figures."""
