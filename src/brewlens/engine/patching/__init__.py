"""Counterfactual patching: run one prompt of a pair with a site's value from the other."""
