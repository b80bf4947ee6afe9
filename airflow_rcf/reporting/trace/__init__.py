"""Following one record through a finished run."""
