"""Importing a backend, or saying what it lacks."""

import importlib
import importlib.metadata
import platform
import sys
from types import ModuleType

from lowercheck import backends
from lowercheck.errors import SetupError


def lowering_module(backend: str) -> ModuleType:
    """The backend's `lower.py`. Importing it imports ExecuTorch's side of the backend."""
    tools = backends.BACKENDS[backend].tools
    try:
        for name in tools.modules if tools else ():  # ExecuTorch would miss them only in mid-lowering
            importlib.import_module(name)
        module = backends.module_of(backend, "lower")
    except ImportError as error:
        advice = how_to_install(backend)
        raise SetupError(f"the {backend} backend cannot be imported: {error}. {advice}") from error
    assert module
    return module


def how_to_install(backend: str) -> str:
    tools, python = backends.BACKENDS[backend].tools, sys.version_info[:2]
    if tools and python > tools.newest_python:
        newest = ".".join(map(str, tools.newest_python))
        return f"Its tools need Python {newest} or older, not {platform.python_version()}"
    if tools and python > tools.extra_python:
        return f"Install what it needs: pip install {' '.join(tools.packages)}"
    version = importlib.metadata.version("executorch").partition("+")[0]
    return f"Install what it needs: pip install 'executorch{f'[{tools.extra}]' if tools else ''}=={version}'"
