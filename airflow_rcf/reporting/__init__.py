"""What became of a run: its report, as JSON and as a page, its failed records, and one record's trace."""
