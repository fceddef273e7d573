"""Hidden states: their sequence in a recording, their statistics and spectra, and figures."""
