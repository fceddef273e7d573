"""Whole studies on disk: reading and preparing files, their events, and the BIDS pipeline."""
