"""What the processors that use the book have in common. Nothing here is a processor."""
