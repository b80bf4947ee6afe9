"""What every setting is made of: the base model, source positions, tokens and diagnostics."""
