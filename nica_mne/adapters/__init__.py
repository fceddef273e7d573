"""From Raw, Epochs and arrays to unbroken stretches, and from sources back."""
