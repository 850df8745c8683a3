"""From what the config names to exported programs."""
