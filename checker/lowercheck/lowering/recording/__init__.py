"""Comparing the graph before and after each pass."""
