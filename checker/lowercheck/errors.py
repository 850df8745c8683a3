"""Failures of lowercheck itself, as opposed to findings about a model."""


class LowercheckError(Exception):
    """lowercheck could not do its job. The message is for the user; the exit status is 2."""


class ConfigError(LowercheckError):
    """A file that the user wrote is wrong. The message gives its path, the line and the cause."""


class SetupError(LowercheckError):
    """The environment lacks something. The message says how to install it."""
