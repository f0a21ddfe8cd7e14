"""Causal experiments: each chooses samples, describes edits and scores them."""
