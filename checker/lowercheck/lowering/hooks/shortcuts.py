"""Shortcuts."""


def install() -> None:
    pass
