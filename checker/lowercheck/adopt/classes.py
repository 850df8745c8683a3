"""Telling which of a project's classes and calls make a model."""

import ast
import re
from collections.abc import Iterator

from lowercheck.adopt.project import Module, Project
from lowercheck.adopt.signatures import parameters

_MODULE_BASE = re.compile(
    r"torch\.nn\.(\w+\.)*(Module|Sequential)|torch\.jit\.ScriptModule|.*\.(LightningModule|ModelMixin)"
)
_LIBRARY_MODEL = re.compile(
    r"torchvision\.models\.(?!.*Weights|.*\.(get_model_|get_weight|list_models|_utils)).*"
    r"|timm\.(create_model|models\..*)"
    r"|torch\.hub\.load"
    r"|transformers\.(\w+\.)*(AutoModel\w*|\w+Model|\w+For[A-Z]\w+)(\.from_pretrained|\.from_config)?"
)
_FOR_TRAINING = re.compile(r"(?i).*(loss|criterion|dataset|ssim)(es|s|_?v?\d+d?|_?fn)?|.*Loss[A-Z_].*")
_TRAINING_FILE = re.compile(
    r"(?i)(.*[/_])?(\w*loss|\w*losses|criterion|metrics?|transforms|augment\w*)(/.*|\.py)"
)


def is_library_model(name: str) -> bool:
    return bool(_LIBRARY_MODEL.fullmatch(name))


def ancestry(project: Project, name: str) -> list[str]:
    """The full names of a class and of all its bases, nearest first."""
    names = [name]
    for current in names:
        module, node = project.definitions.get(current, (None, None))
        if module and isinstance(node, ast.ClassDef):
            bases = (project.full_name(module, base) for base in node.bases)
            names += [base for base in bases if base not in names]
    return names


def is_module(project: Project, name: str) -> bool:
    return any(_MODULE_BASE.fullmatch(base) or is_library_model(base) for base in ancestry(project, name))


def is_eager_model(project: Project, name: str) -> bool:
    return any(base.endswith(".EagerModelBase") for base in ancestry(project, name)[1:])


def only_trains(project: Project, name: str) -> bool:
    """A loss or the like, or a wrapper for training that has no `forward` of its own."""
    if any(_FOR_TRAINING.fullmatch(base.rpartition(".")[2]) for base in ancestry(project, name)):
        return True
    if name in project.definitions and _TRAINING_FILE.fullmatch(str(project.definitions[name][0].path)):
        return True
    return bool(method(project, name, "training_step")) and not method(project, name, "forward")


def method(project: Project, name: str, wanted: str) -> tuple[Module, ast.FunctionDef] | None:
    """A class's own method, or the one that it inherits within the project."""
    for base in ancestry(project, name):
        module, node = project.definitions.get(base, (None, None))
        if module and isinstance(node, ast.ClassDef):
            for member in node.body:
                if isinstance(member, ast.FunctionDef) and member.name == wanted:
                    return module, member
    return None


def signature(project: Project, name: str) -> dict[str, ast.expr | None]:
    """The parameters of a function, a constructor or a data class, each with its default."""
    _, node = project.definitions.get(name, (None, None))
    if isinstance(node, ast.FunctionDef):
        return parameters(node, is_method=False)
    if constructor := method(project, name, "__init__"):
        return parameters(constructor[1])
    fields = (one for one in node.body if isinstance(one, ast.AnnAssign)) if node else ()
    return {one.target.id: one.value for one in fields if isinstance(one.target, ast.Name)}


def definitions_used_by(project: Project, module: Module, tree: ast.AST) -> dict[str, tuple[Module, ast.AST]]:
    """The project's definitions that some code is made of, itself or through functions and tables."""
    found: dict[str, tuple[Module, ast.AST]] = {}
    pending, seen = [(module, tree)], set()
    for owner, code in pending:
        for name in dict.fromkeys(project.full_name(owner, node) for node in _names(code)):
            if name in seen:
                continue
            seen.add(name)
            if definition := project.definitions.get(name):
                found[name] = definition
                pending += [definition] if isinstance(definition[1], ast.FunctionDef) else []
            pending += [one for one in project.assigned(name) if not isinstance(one[1], ast.Call)]
    return found


def _names(tree: ast.AST) -> Iterator[ast.expr]:
    """But for those that only test a type."""
    pending = [tree]
    for node in pending:
        if isinstance(node, ast.Name | ast.Attribute):
            yield node
        is_test = isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("isinstance", "super")
        if not is_test and not isinstance(node, ast.arg):
            pending += ast.iter_child_nodes(node)
