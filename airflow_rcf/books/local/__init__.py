"""The local book: a DuckDB file that keeps LUSID's rules."""
