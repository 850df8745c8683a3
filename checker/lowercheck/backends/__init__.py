"""All that is particular to one backend, a folder each."""
