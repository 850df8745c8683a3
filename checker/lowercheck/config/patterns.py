"""What the operator and module patterns of a config match."""

from fnmatch import fnmatchcase
from functools import cache

from lowercheck.config.plan import Allow
from lowercheck.results import Leftover


@cache  # a large graph has few distinct operators
def op_matches(pattern: str, op: str) -> bool:
    """A pattern may leave out the overload, or the namespace too, and may be spelt as torch spells it."""
    pattern = pattern.removeprefix("torch.ops.").replace("::", ".")
    parts = op.split(".")
    spellings = (op, f"{parts[0]}.{parts[1]}", parts[1]) if len(parts) == 3 else (op,)
    return any(fnmatchcase(spelling, pattern) for spelling in spellings)


def module_matches(pattern: str, module: str) -> bool:
    """A pattern also covers the children of the modules that it matches."""
    return fnmatchcase(module, pattern) or fnmatchcase(module, f"{pattern}.*")


def allow_matches(entry: Allow, leftover: Leftover) -> bool:
    return op_matches(entry.op, leftover.op) and module_matches(entry.module, leftover.module)
