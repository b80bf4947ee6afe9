"""What a run leaves in the store: its folder, its receipts, and the history that later runs consult."""
