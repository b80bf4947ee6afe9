"""What a write would change in the book. A plan is judged by the rules, recorded in the journal, and applied."""
