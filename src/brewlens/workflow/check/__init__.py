"""`brewlens check`: what would make a run fail, found before it starts."""
