"""Failures of lowercheck itself, as opposed to findings about a model."""

from lowercheck.masking import mask


class LowercheckError(Exception):
    """lowercheck could not do its job. The message is for the user; the exit status is 2."""

    def __str__(self) -> str:
        return mask(super().__str__())  # it may quote git or an installer, and reach a comment


class ConfigError(LowercheckError):
    """A file that the user wrote is wrong. The message gives its path, the line and the cause."""


class SetupError(LowercheckError):
    """The environment lacks something. The message says how to install it."""
