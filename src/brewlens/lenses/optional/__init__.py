"""The lenses that only some runs have. Whatever a module here declares joins the catalogue."""
