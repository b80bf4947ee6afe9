"""What an operator does after a run: approve what it held, undo it, or ask the journal what happened."""
