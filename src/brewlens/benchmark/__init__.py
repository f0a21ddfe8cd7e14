"""CUE-Bench, task generators and readers of users' files."""
