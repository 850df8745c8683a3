"""The ExecuTorch releases that lowercheck is tested on. It needs only the standard library."""

TORCH_FOR = {"1.4": "2.13", "1.5": "2.14", "1.6": "2.15", "1.7": "2.16"}  # oldest first


def series(version: str) -> str:
    """Such as "2.15" for "2.15.0+cpu"."""
    return ".".join(version.split(".")[:2])
