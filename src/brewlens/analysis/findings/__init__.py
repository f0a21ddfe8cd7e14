"""Verdicts on a run's claims, from intervals that all hold at once."""
