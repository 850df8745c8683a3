"""Shrinking a crash or a mismatch to a script that needs only ExecuTorch."""
