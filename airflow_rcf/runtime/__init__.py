"""Loads a dataflow, starts a run of it, and finds and cleans up old runs."""
