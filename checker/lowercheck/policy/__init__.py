"""From facts to verdicts: what is accepted, and what fails a pair."""
