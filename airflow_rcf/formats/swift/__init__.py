"""The parts of the SWIFT MT parser."""
