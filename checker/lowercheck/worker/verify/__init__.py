"""Running what was lowered and comparing it with the model."""
