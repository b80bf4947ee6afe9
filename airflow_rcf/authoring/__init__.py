"""Tools for whoever writes a definition. No production run uses them."""
