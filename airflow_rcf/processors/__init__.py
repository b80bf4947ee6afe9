"""One file for each processor that a definition can name."""
