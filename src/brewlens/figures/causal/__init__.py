"""Figures of the causal experiments."""
