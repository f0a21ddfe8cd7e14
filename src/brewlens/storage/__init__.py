"""Every results path, and how results are read and written. Imports no torch."""
