"""ExecuTorch's example backend."""
