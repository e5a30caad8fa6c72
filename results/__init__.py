"""Errors per frame -> scores and tables."""
