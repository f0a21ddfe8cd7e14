"""A study in memory or opened from a folder, and one traced prompt."""
