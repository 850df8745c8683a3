"""Writing a repository's first config, workflow and hook entry."""
