"""Causal experiments: each chooses samples, describes edits and scores them.

An arm is one way to edit a sample: the treatment, or one of its controls, called shams.
A donor is another sample, whose state a sham uses in place of the sample's own.
"""
