"""Compiles control and mapping files to a `Dataflow`. It has no engine of its own."""
