"""From facts to verdicts: what is accepted, and base against head."""
