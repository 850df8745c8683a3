"""Telling which of a project's classes and calls make a model."""

import ast
import re

from lowercheck.adopt.project import Module, Project

_MODULE_BASE = re.compile(r"torch\.nn\.(\w+\.)*(Module|Sequential)|.*\.LightningModule")
_LIBRARY_MODEL = re.compile(
    r"torchvision\.models\.(?!.*Weights|.*\.(get_model_|get_weight|list_models|_utils)).*"
    r"|timm\.(create_model|models\..*)"
    r"|torch\.hub\.load"
    r"|transformers\.(\w+\.)*(AutoModel\w*|\w+Model|\w+For[A-Z]\w+)(\.from_pretrained|\.from_config)?"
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


def method(project: Project, name: str, wanted: str) -> tuple[Module, ast.FunctionDef] | None:
    """A class's own method, or the one that it inherits within the project."""
    for base in ancestry(project, name):
        module, node = project.definitions.get(base, (None, None))
        if module and isinstance(node, ast.ClassDef):
            for member in node.body:
                if isinstance(member, ast.FunctionDef) and member.name == wanted:
                    return module, member
    return None
