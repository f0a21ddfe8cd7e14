"""Counterfactual pairs: whether a model follows a change, and what carries it to the output."""
