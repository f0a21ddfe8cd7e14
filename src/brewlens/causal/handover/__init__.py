"""Counterfactual pairs: whether a model follows a change, and what carries it to the output.

A pair is a prompt and its counterfactual twin, the only kind of twin in this package. Its shift is
how much more the prompt than the twin favours its own answer over the twin's, in logits.
"""
