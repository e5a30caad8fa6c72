"""Experiments: a study's commands, written down in a TOML file."""
