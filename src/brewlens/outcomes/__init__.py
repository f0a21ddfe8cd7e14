"""Onsets, the outcome taxonomy and ground-truth-free signals. Imports no torch."""
