"""Letting a base's code read the user's files, and keeping it from changing them.

The checkout holds no link to a file of the user's, so it is safe even where nothing watches its code.
"""
