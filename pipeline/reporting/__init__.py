"""Between the workspace and `results`: what is up to date, its excerpts, its provenance and its files."""
