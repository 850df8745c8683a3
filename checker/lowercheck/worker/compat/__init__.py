"""All that reaches into the private parts of ExecuTorch and torch."""
