"""What several processors have in common. Nothing here is a processor."""
