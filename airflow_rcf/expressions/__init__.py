"""Conditions, formulas, value sources, numbers and dates, worked out a column at a time."""
