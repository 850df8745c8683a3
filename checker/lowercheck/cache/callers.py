"""Who asked for a file, a variable or a process, and by way of which parts of the standard library."""

import os
import re
import sys
from types import FrameType

from lowercheck.backends import BACKENDS
from lowercheck.ownership import OWN, is_installed, is_plumbing

TOOLCHAIN = ("executorch", *(name for backend in BACKENDS.values() for name in backend.libraries))
# They copy the whole environment for their own tools and proxies, and probe the machine.
_INFRASTRUCTURE = re.compile(
    r"(torch|torchao|numpy|scipy|sklearn|transformers|huggingface_hub|requests|urllib3|httpx\d?|setuptools"
    rf"|_distutils_hack|triton|cuda|threadpoolctl|joblib|psutil|cpuinfo|filelock|{'|'.join(TOOLCHAIN)})(\.|$)"
)
# Their wrappers only pass a call on.
_WRAPPERS = tuple(
    os.path.join(package, name)
    for package in OWN
    for name in ("cache", "intercepting.py", os.path.join("isolation", "redirecting.py"))
)


class Caller:
    """The nearest frame that does more than pass a call on."""

    def __init__(self) -> None:
        self._between: list[FrameType] = []  # the standard library's, the innermost first
        frame = sys._getframe(1)
        while frame.f_back and is_plumbing(file := frame.f_code.co_filename):
            if not file.startswith(_WRAPPERS):
                if file.startswith(OWN):
                    break
                self._between.append(frame)
            frame = frame.f_back
        self._frame, self.module = frame, _module(frame)
        self.is_lowercheck = frame.f_code.co_filename.startswith(OWN)
        self.is_infrastructure = bool(_INFRASTRUCTURE.match(self.module)) or self.is_lowercheck
        self.is_library = self.is_infrastructure or is_installed(frame.f_code.co_filename)

    def through(self, *modules: str) -> bool:
        return any(_module(frame) in modules for frame in self._between)

    def within(self, *functions: str) -> bool:
        return any(frame.f_code.co_name in functions for frame in self._between)

    @property
    def asked_for(self) -> str | None:
        """The standard library's function that it called. None when it made the call itself."""
        return self._between[-1].f_code.co_name if self._between else None

    @property
    def acts_alone(self) -> bool:
        """True for a library that is being imported or that lowercheck called, and not the user."""
        frame: FrameType | None = self._frame
        while frame and not (file := frame.f_code.co_filename).startswith(("<frozen importlib", *OWN)):
            if (
                not is_installed(file)
                and not file.startswith("<")
                and not _INFRASTRUCTURE.match(_module(frame))
            ):
                return False
            frame = frame.f_back
        return True

    @property
    def is_importing(self) -> bool:
        return bool(self._between) and self._between[0].f_code.co_filename.startswith("<frozen importlib")


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
