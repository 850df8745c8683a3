"""Rendering results."""
