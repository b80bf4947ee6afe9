"""A file per processor: its settings and its behaviour."""
