"""Arm's TOSA profiles."""
