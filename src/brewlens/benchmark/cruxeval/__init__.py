"""CRUXEval-O, in which a model predicts what a Python function returns."""
