"""Spelling a call: as a reference with plain arguments where a config can hold them, or else as Python."""

import json
import keyword
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from lowercheck.adopt.project import Module, Project
from lowercheck.adopt.values import Code


class Build(NamedTuple):
    reference: str
    name: str = ""  # in full
    modules: tuple[Module, ...] = ()  # that it imports
    roots: frozenset[PurePosixPath] = frozenset()  # for `python_path`
    kwargs: dict[str, Any] | None = None
    body: str = ""  # of a function that returns the model, in place of `kwargs`
    guessed: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()  # the full names of the code that it is given


def build_for(project: Project, code: Code) -> Build:
    module, node = project.definitions[code.name]
    roots, package = project.import_roots(module), _import_name(module)
    if module.in_package and package and not project.is_ambiguous(package.partition(".")[0]):
        reference, roots = f"{package}:{node.name}", roots | {module.import_root}
    else:
        reference, roots = f"{module.path}:{node.name}", roots - {module.import_root}
    build = Build(reference, code.name, (module,), frozenset(roots), missing=tuple(code.missing))
    with suppress(TypeError, ValueError):
        if json.loads(json.dumps(code.kwargs, allow_nan=False)) == code.kwargs:  # so it has no tuple
            return build._replace(kwargs=code.kwargs, guessed=tuple(code.guessed))
    used: list[Code] = []
    call = _text(project, code, used, "\n        ")
    own = {one.name: project.definitions[one.name] for one in used if one.name in project.definitions}
    modules = tuple(owner for owner, _ in own.values())
    if code.missing or not all(map(_import_name, modules)):
        return build._replace(missing=(*code.missing, *(code.kwargs or ())))
    imports = {f"import {one.name.partition('.')[0]}" for one in used if one.name not in own}
    imports |= {f"from {_import_name(owner)} import {named.name}" for owner, named in own.values()}
    return build._replace(
        modules=modules,
        roots=frozenset(root for one in modules for root in (_root(one), *project.import_roots(one))),
        body="".join(f"    {line}\n" for line in sorted(imports)) + f"\n    return {call}\n",
        guessed=tuple(dict.fromkeys(name for one in used for name in one.guessed)),
        arguments=tuple(own)[1:],
    )


def _text(project: Project, value: Any, used: list[Code], line: str = "") -> str:
    """`line` starts each argument of a call."""
    if isinstance(value, Code):
        used.append(value)
        name = value.name.rpartition(".")[2] if value.name in project.definitions else value.name
        items = [_text(project, item, used) for item in value.args]
        items += [f"{key}={_text(project, item, used)}" for key, item in (value.kwargs or {}).items()]
        listed = "".join(f"{line}{item}," for item in items) + line[:-4] if line else ", ".join(items)
        return name if value.kwargs is None else f"{name}({listed})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_text(project, item, used)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        listed = ", ".join(_text(project, item, used) for item in value)
        return f"[{listed}]" if isinstance(value, list) else f"({listed}{',' * (len(value) == 1)})"
    return f"float('{value}')" if repr(value) in ("inf", "-inf", "nan") else repr(value)


def _root(module: Module) -> PurePosixPath:
    """A folder without `__init__.py` serves as a package too, which relative imports need."""
    parts = module.path.parent.parts
    if module.in_package or not all(map(str.isidentifier, parts)):
        return module.import_root
    return PurePosixPath("src" if parts[:1] == ("src",) and parts[1:] else "")


def _import_name(module: Module) -> str:
    """Empty for a file that `import` cannot name."""
    parts = module.path.relative_to(_root(module)).with_suffix("").parts
    is_name = all(part.isidentifier() and not keyword.iskeyword(part) for part in parts)
    return ".".join(parts).removesuffix(".__init__") if is_name else ""
