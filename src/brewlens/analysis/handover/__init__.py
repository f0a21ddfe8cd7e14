"""The tables of the counterfactual pairs, each for one model and task."""
