"""Facts from earlier runs, and what a run read."""
