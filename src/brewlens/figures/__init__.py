"""Table in, Figure out. Imports no torch."""
