"""One module per remedy, each a `base.Remedy`."""
