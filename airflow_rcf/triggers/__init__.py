"""Looking for files: those that a step waits for, and those that start a run."""
