"""What a file does when it runs: whether it exports a program, and whether it trains or changes files."""

import ast
import os
import re
import shlex
from collections.abc import Iterator

from lowercheck.adopt.classes import method
from lowercheck.adopt.project import Definition, Module, Project, dotted
from lowercheck.adopt.settings import command_line_options

_EXPORTS = re.compile(
    r"(.*\.)?to_executorch|executorch\.(.*\.)?(export|export_llm|export_llama|export_to_exec_prog)"
)
_TRAINS = re.compile(r".*\.(backward|fit)")
_CHANGES_FILES = re.compile(
    r".*\.(save\w*|dump|\w*write(_\w+|lines)?|to_csv|unlink|rmtree|urlretrieve|extractall)"
    r"|os\.(remove|rename|replace|system)|shutil\.(move|copy\w*)|subprocess\.(run|call|check_call|Popen)"
)
_MAIN = ("__name__ == '__main__'", "'__main__' == __name__")


def export_scripts(project: Project) -> Iterator[tuple[Module, str, str]]:
    """Each with its command, and the reason not to run that as it is, if there is one."""
    if not any(_EXPORTS.fullmatch(name) for name in project.call_sites):
        return
    for module in project.by_name.values():
        called = [] if module.is_test else [name for name, _ in _calls(project, module, as_program=True)]
        if module.path.stem != "__init__" and any(map(_EXPORTS.fullmatch, called)):
            needed = [flag for flag, given in command_line_options(module) if _is_required(flag, given)]
            obstacle = f"it needs {', '.join(needed)}" if needed else ""
            if any(map(_TRAINS.fullmatch, called)):
                obstacle = "it also trains"
            # Only -m lets a file import from its own package, or from the folder above.
            as_module = module.import_root.name == "" and module.in_package
            as_module |= bool(module.path.parent.name) and "." in map(str, project.import_roots(module))
            words = ["-m", module.name.removesuffix(".__main__")] if as_module else [str(module.path)]
            yield module, shlex.join(["python", *words]), obstacle


def harm_of_importing(project: Project, module: Module) -> str:
    """A model often shares its file with a training loop that no `__main__` test guards."""
    for loaded in project.loaded_with(module):
        for name, call in _calls(project, loaded, as_program=False):
            if _TRAINS.fullmatch(name) or _CHANGES_FILES.fullmatch(name) or _overwrites(project, name, call):
                return f"importing {loaded.path} calls {name.lstrip('.')}; put that under `if {_MAIN[0]}:`"
    return ""


def _overwrites(project: Project, name: str, call: ast.Call) -> bool:
    """By its arguments. A file that does not exist has nothing to lose."""
    given = [ast.unparse(one) for one in (*call.args[name == "open" :], *call.keywords)]
    if name.endswith("open") and any(re.fullmatch(r"(mode=)?'w[bt+]*'", one) for one in given):
        path = getattr(call.args[0], "value", None) if name == "open" and call.args else None
        return not isinstance(path, str) or os.path.lexists(project.root / path)
    return "download=True" in given


def _is_required(flag: str, given: dict[str | None, ast.expr]) -> bool:
    if flag.startswith("-"):
        return getattr(given.get("required"), "value", False) is True
    return "default" not in given and getattr(given.get("nargs"), "value", "") not in ("?", "*")


def _calls(project: Project, module: Module, as_program: bool) -> Iterator[tuple[str, ast.Call]]:
    """Those that running the file leads to, through the project's functions and methods."""
    pending: list[tuple[Module, ast.AST]] = [(module, module.tree)]
    classes, methods, entered = set[str](), {"__init__", "__call__"}, set[Definition]()
    for owner, node in pending:
        if isinstance(node, ast.If) and not as_program and ast.unparse(node.test) in _MAIN:
            pending += [(owner, one) for one in node.orelse]
            continue
        pending += [
            (owner, one) for one in ast.iter_child_nodes(node) if not isinstance(one, ast.FunctionDef)
        ]
        if isinstance(node, ast.Call):
            last = getattr(node.func, "attr", "")
            yield project.called(owner, node), node
            named = {project.full_name(owner, one) for one in (node.func, *node.args) if dotted(one)}
            classes |= (named := named & project.definitions.keys())
            methods.add(last)
            found = [project.definitions[name] for name in sorted(named)]
            found += filter(None, (method(project, one, last) for one in sorted(classes)))
            found += filter(None, (method(project, one, name) for one in named for name in sorted(methods)))
            pending += [one for one in found if one[1] not in entered]
            entered.update(one[1] for one in found)
