"""What a backend's module provides."""

import importlib
import importlib.metadata
from dataclasses import dataclass, field
from typing import Any, Protocol

from lowercheck.config.plan import Quantize
from lowercheck.errors import SetupError
from lowercheck.worker.context import Context


@dataclass
class Recipe:
    partitioners: list[Any]
    quantizer: Any = None
    edge_config: Any = None
    emit_config: Any = None
    passes: list[Any] = field(default_factory=list)


class Target(Protocol):
    def warm(self) -> None:
        """Do the imports and other work that every lowering would repeat."""

    def recipe(self, context: Context, options: dict[str, Any], quantize: Quantize | None) -> Recipe: ...


def target(backend: str) -> Target:
    """Importing a backend's module imports ExecuTorch's side of it."""
    try:
        module: Target = importlib.import_module(f"lowercheck.worker.targets.{backend.replace('-', '_')}")
    except ImportError as error:
        extra = "[ethos-u]" if backend in ("tosa", "ethos-u") else ""
        version = importlib.metadata.version("executorch").partition("+")[0]
        raise SetupError(
            f"the {backend} backend cannot be imported: {error}. "
            f"Install what it needs: pip install 'executorch{extra}=={version}'"
        ) from error
    return module
