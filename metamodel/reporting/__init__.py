"""Summaries, figures and HTML pages, from cards and tables."""
