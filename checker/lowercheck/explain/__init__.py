"""Remedies that are tried by lowering again."""
