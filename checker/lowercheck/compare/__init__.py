"""The base's checkout, and base against head."""
