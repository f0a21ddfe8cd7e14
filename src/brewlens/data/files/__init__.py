"""From a user's files, or from data in memory, to records of cells."""
