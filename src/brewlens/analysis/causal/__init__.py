"""Tables of the causal experiments, made from their stored rows."""
