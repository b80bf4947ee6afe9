"""Where bytes and rows live, a file per system."""
