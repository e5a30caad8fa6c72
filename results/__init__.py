"""Errors per frame -> scores, statistics, tables, figures and the page."""
