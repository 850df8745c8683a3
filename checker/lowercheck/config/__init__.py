"""From lowercheck.yaml to a typed plan."""
