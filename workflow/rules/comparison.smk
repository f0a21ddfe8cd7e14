"""Models beside each other, and this run beside the paper."""

import hashlib


def digest(*paths):
    """For params: a change to these files reruns the rule, and their location does not."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]
