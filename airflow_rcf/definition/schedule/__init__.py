"""When a dataflow runs, and for which dates."""
