"""Posteriors over time, as pure functions: Markov chains and Kalman smoothing."""
