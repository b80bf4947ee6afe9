"""Loads a dataflow, starts and runs it, and writes the report."""
