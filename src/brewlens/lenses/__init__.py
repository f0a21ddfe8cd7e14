"""Layer-wise read-outs: linear probes, CSD and the logit lens."""
