"""JSON to a checked `Dataflow`: dialects, wiring, and which fields are read."""
