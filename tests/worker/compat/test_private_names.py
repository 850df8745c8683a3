"""import-linter sees an outside package as one module, so it cannot hold this rule."""

import ast
import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[3] / "checker" / "lowercheck"
PRIVATE = re.compile(r"(torch|torchao|executorch)(\.\w+)*[.:]_[A-Za-z]")


def private_names(code):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from filter(PRIVATE.match, (package + alias.name for alias in node.names))
        elif isinstance(node, ast.Attribute) and PRIVATE.match(name := ast.unparse(node)):
            yield name


@pytest.mark.parametrize(
    "code",
    ["import torch._ops", "from torch.utils import _pytree", "from torch._ops import X", "torch._C.f()"],
)
def test_a_private_name_is_noticed(code):
    assert list(private_names(code))


def test_only_compat_uses_private_names():
    found = {
        (path.relative_to(SOURCE).as_posix(), name)
        for path in SOURCE.rglob("*.py")
        if path.parent.name != "compat"
        for name in private_names(path.read_text(encoding="utf-8"))
    }
    assert found == set()
