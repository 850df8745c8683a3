"""Check that PyTorch models lower cleanly through ExecuTorch."""
