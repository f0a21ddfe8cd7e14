"""Intervals, nulls and tables from stored results. Imports no torch."""
