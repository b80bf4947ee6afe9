"""Bytes to records and back, a file per format."""
