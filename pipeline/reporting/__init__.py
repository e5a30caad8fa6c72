"""Between the workspace and `results`: what is up to date, its clips, its provenance and its recommendation."""
