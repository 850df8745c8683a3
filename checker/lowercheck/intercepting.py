"""Replacing a library's function so that its callers cannot tell."""

import functools
import os
from collections.abc import Callable
from typing import Any

# They take a path and raise no audit event.
UNAUDITED = ("stat", "lstat", "access", "readlink")


def replace_function(owner: object, name: str, replacement: Callable[..., Any]) -> None:
    stock = getattr(owner, name)
    functools.update_wrapper(replacement, stock)
    if not hasattr(stock, "__get__"):
        replacement = _Unbound(replacement)
    setattr(owner, name, replacement)
    for supporting in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if stock in supporting:
            supporting.add(replacement)


def call_first(
    owner: object, name: str, listener: Callable[..., None], when: Callable[[], bool] = lambda: True
) -> None:
    """Give `listener` the arguments of each call that is made while `when` is true."""
    stock = getattr(owner, name)

    def announced(*args: Any, **kwargs: Any) -> Any:
        if when():
            listener(*args, **kwargs)
        return stock(*args, **kwargs)

    replace_function(owner, name, announced)


class _Unbound:
    """Like a built-in function, it does not become a method where a library keeps it in a class."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)
