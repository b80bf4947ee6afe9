"""Runs steps: it calls each kind of processor in the right order, and stores what comes of it."""
