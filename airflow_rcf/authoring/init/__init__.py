"""A first definition, from a sample file."""
