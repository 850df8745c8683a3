"""What a source file says, apart from its comments, its layout and the functions that never ran.

Two runs of one outline on the same data leave their processes in the same state.
"""

import ast
import ctypes
import inspect
import sys
import warnings
from collections.abc import Container, Iterator
from types import CodeType

# Calling one of these runs none of its body, until an edit makes it a plain function.
_DEFERRED = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def outline(source: bytes, idle: Container[str]) -> bytes:
    """`idle` has the qualified names of the functions whose bodies are left out."""

    def strip(node: ast.AST, prefix: str) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.FunctionDef):
                if prefix + child.name in idle:
                    child.body = []
            elif isinstance(child, ast.ClassDef):
                strip(child, f"{prefix}{child.name}.")
            elif isinstance(child, ast.stmt) and not isinstance(child, ast.AsyncFunctionDef):
                strip(child, prefix)

    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(source)
    strip(tree, "")
    return ast.dump(tree).encode(errors="backslashreplace")


class WatchedFunctions:
    """The functions and methods of a module that is about to run."""

    def __init__(self, module: CodeType) -> None:
        self._codes = list(_functions(module))
        for code in self._codes:
            _watch(code)

    def idle(self) -> set[str]:
        ran = {code.co_qualname for code in self._codes if code.co_flags & _DEFERRED or _has_run(code)}
        return {code.co_qualname for code in self._codes} - ran


def _functions(code: CodeType) -> Iterator[CodeType]:
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from [inner] if inner.co_flags & inspect.CO_OPTIMIZED else _functions(inner)


if sys.version_info >= (3, 12):
    _TOOL = 4  # none of the ids that Python reserves
    _waiting: dict[int, CodeType] = {}

    def _started(code: CodeType, _: int) -> object:
        _waiting.pop(id(code), None)
        return sys.monitoring.DISABLE

    def _watch(code: CodeType) -> None:
        if sys.monitoring.get_tool(_TOOL) is None:
            sys.monitoring.use_tool_id(_TOOL, __name__)
            sys.monitoring.register_callback(_TOOL, sys.monitoring.events.PY_START, _started)
        if sys.monitoring.get_tool(_TOOL) == __name__:
            _waiting[id(code)] = code
            sys.monitoring.set_local_events(_TOOL, code, sys.monitoring.events.PY_START)

    def _has_run(code: CodeType) -> bool:
        return id(code) not in _waiting

else:
    # Python 3.11 has only tracing, which halves its speed. But it counts each function's first calls,
    # from -8, in the field `co_warmup`. Any other value there is taken for a call.
    _WARMUP = object.__basicsize__ + 4 * ctypes.sizeof(ctypes.c_void_p) + ctypes.sizeof(ctypes.c_int)

    def _watch(code: CodeType) -> None:
        pass

    def _has_run(code: CodeType) -> bool:
        return ctypes.c_short.from_address(id(code) + _WARMUP).value != -8
