"""Figures and pages. They are apart from the stages, since drawing takes seconds to import."""
