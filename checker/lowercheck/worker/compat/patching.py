"""Wrapping a private function, loudly when a release has moved it."""

import functools
import importlib.metadata
import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from lowercheck.errors import SetupError


def moved(what: str) -> SetupError:
    return SetupError(
        f"lowercheck cannot observe ExecuTorch {importlib.metadata.version('executorch')}: {what}. "
        "Upgrade lowercheck, or install a release that its README lists."
    )


def find(path: str) -> Any:
    """The object at `module:attribute.attribute`."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError) as error:
        raise moved(f"{path} is gone") from error


def wrap(path: str, around: Callable[..., Any], *, everywhere: bool = False) -> None:
    """From now on a call goes to `around`, with the original function as its first argument.

    With `everywhere`, so does a call from a module that has already imported the function.
    """
    module, _, names = path.partition(":")
    owner, _, name = names.rpartition(".")
    stock = find(path)
    wrap_attribute(find(f"{module}:{owner}"), name, around)
    for other in list(sys.modules.values()) if everywhere and not owner else ():
        if type(other) is ModuleType and vars(other).get(name) is stock:
            setattr(other, name, find(path))


def wrap_attribute(owner: Any, name: str, around: Callable[..., Any]) -> None:
    raw = inspect.getattr_static(owner, name)
    function = raw.__func__ if isinstance(raw, staticmethod | classmethod) else raw
    # Hooks are installed again as more is imported, and each must wrap a function only once.
    hook, hooks = getattr(around, "func", around).__code__, getattr(function, "lowercheck_hooks", ())
    if hook in hooks:
        return

    @functools.wraps(function)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return around(function, *args, **kwargs)

    vars(wrapped)["lowercheck_hooks"] = (*hooks, hook)
    setattr(owner, name, wrapped if raw is function else type(raw)(wrapped))


def defining(base: type, method: str) -> Iterator[type]:
    """`base` and the classes below it that have a `method` of their own."""
    seen, waiting = {base}, [base]
    while waiting:
        kind = waiting.pop()
        if method in vars(kind):
            yield kind
        below = set[type](type.__subclasses__(kind)) - seen
        seen.update(below)
        waiting += below
