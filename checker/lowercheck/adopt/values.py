"""Working out values, and the arguments of calls, without running the project's code."""

import ast
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from lowercheck.adopt.classes import signature
from lowercheck.adopt.project import Module, Project, Site, dotted
from lowercheck.adopt.settings import Settings
from lowercheck.adopt.signatures import arguments_of, parameters

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Eq: operator.eq,
}
_BUILTINS: dict[str, Callable[..., Any]] = {one.__name__: one for one in (dict, float, int, len, list, tuple)}
_SETTINGS_OBJECT = re.compile(r"(?i)(\w+_)?(args?|cfg|conf|configs?|h|hps?|hparams|opts?|options|params)")
# Checks run on the CPU, and should not start by downloading weights.
_FORCED: dict[str, Any] = {r"device": "cpu", r"(use_|is_)?(cuda|gpu)|(\w+_)?pre_?train(ed)?(_\w+)?": False}
_ON = (True, "cuda", "cuda:0")
# Sizes that projects take from their data.
_GUESSES: dict[str, Any] = {
    r".*(pad|bos|eos|sos|unk)\w*(idx|id|index)": 0,
    r".*(vocab|n_?tokens?|n_?words|embed_num|num_embed).*": 1000,
    r"(n|num)_?(class|label|categor|out).*|class(es|_num)|out(put)?_?(size|dim)": 10,
    r"(in(put)?_?|n_?|num_|img_|image_)?(channels?|chans?|ch|nc)(_in)?|out(put)?_?(channels?|ch|nc)": 3,
    r"(in(put)?|hid(den)?|emb(ed(ding)?)?)_?(size|dim|features)": 64,
    r"(n|num)_?layers|(up)?scale(_factor)?": 2,
}
_MOST_STEPS = 2_000
_MOST_NESTED = 30
_LONGEST = 10_000  # characters


class Unknown(Exception):
    """The value depends on something that only a run could tell."""


@dataclass
class Code:
    """A class or function by its full name, or a call of one."""

    name: str
    kwargs: dict[str, Any] | None = None  # None if it is not called
    args: list[Any] = field(default_factory=list)
    guessed: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # arguments that only the user can give


class Values:
    def __init__(self, project: Project) -> None:
        self.project, self._settings = project, Settings(project)
        self._open: list[ast.expr] = []
        self._steps = 0

    def of(self, module: Module, node: ast.expr, known: Mapping[str, Any] | None = None) -> Any:
        """`known` holds the arguments of the function that the expression stands in."""
        self._steps = self._steps + 1 if self._open else 0
        if node in self._open or len(self._open) > _MOST_NESTED or self._steps > _MOST_STEPS:
            raise Unknown
        self._open.append(node)
        try:
            if len(repr(value := self._of(module, node, known or {}))) > _LONGEST:
                raise Unknown
            return value
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise Unknown from error
        finally:
            self._open.pop()

    def setting(self, name: str, near: Module) -> Any:
        return _first(
            partial(self.of, module, value) if module else partial(_plain, value)
            for module, value in self._settings.named(name, near)
        )

    def call(self, callee: str, site: Site | None = None, known: Mapping[str, Any] | None = None) -> Code:
        """With the site's arguments. One that is needed and not known comes by its name, or is guessed."""
        defaults = signature(self.project, callee)
        near = site[0] if site else self.project.definitions[callee][0]
        code = Code(callee, kwargs := dict[str, Any]())
        for name, node in arguments_of(site[1], list(defaults)).items() if site else ():
            with suppress(Unknown):
                value = self.of(near, node, known)
                if not name and isinstance(value, dict):
                    kwargs |= {key: one for key, one in value.items() if key in defaults and one is not None}
                elif name and (value is not None or isinstance(node, ast.Constant)):
                    kwargs[name] = value
        for name, default in defaults.items():
            is_needed = default is None and name not in kwargs
            if is_needed or (
                _matching(_FORCED, name) and kwargs.get(name, getattr(default, "value", 0)) in _ON
            ):
                try:
                    kwargs[name] = self._by_name(code, name, near)
                except Unknown:
                    code.missing.append(name)
        return code

    def _by_name(self, code: Code, name: str, near: Module) -> Any:
        if forced := _matching(_FORCED, name):
            return forced[0]
        if _SETTINGS_OBJECT.fullmatch(name):
            members = {}
            for member in _members(self.project.definitions[code.name][0], name):
                with suppress(Unknown):
                    members[member] = self._by_name(code, member, near)
            if members:
                return Code("types.SimpleNamespace", members)
        with suppress(Unknown):
            if (value := self.setting(name, near)) is not None:
                return value
        for guess in _matching(_GUESSES, name):
            code.guessed.append(name)
            return guess
        raise Unknown

    def _of(self, module: Module, node: ast.expr, known: Mapping[str, Any]) -> Any:
        of = partial(self.of, module, known=known)
        match node:
            case ast.Constant(value=str() | int() | float() | None):
                return node.value
            case ast.List() | ast.Tuple():
                return (list if isinstance(node, ast.List) else tuple)(map(of, node.elts))
            case ast.Dict(keys, values):
                pairs = ((of(key), of(value)) for key, value in zip(keys, values, strict=True) if key)
                return {key: next(iter(_matching(_FORCED, str(key))), value) for key, value in pairs}
            case ast.UnaryOp(ast.USub() | ast.Not() as sign, operand):
                return -of(operand) if isinstance(sign, ast.USub) else not of(operand)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                pair = of(left), of(right)
                for items, count in (pair, pair[::-1]) if isinstance(op, ast.Mult) else ():
                    if isinstance(items, str | list | tuple) and len(items) * count > _LONGEST:
                        raise Unknown
                return _OPERATORS[type(op)](*pair)
            case ast.IfExp(test, body, orelse):
                return _first([lambda: of(body if of(test) else orelse), lambda: of(orelse)])
            case ast.Name() | ast.Attribute():
                return _first(self._meanings(module, node, known))
            case ast.Subscript(owner, key):
                return _first(
                    [lambda: _member(of(owner), of(key)), lambda: self.setting(str(of(key)), module)]
                )
            case ast.Call(ast.Attribute(owner, "to" | "cuda" | "cpu" | "eval" | "float" | "copy")):
                return of(owner)
            case ast.Call():
                name = self.project.full_name(module, node.func)
                if isinstance(self.project.definitions.get(name, (0, 0))[1], ast.ClassDef):
                    if not (code := self.call(name, (module, node), known)).missing:
                        return code
                elif name in _BUILTINS or name.startswith(("torch.", "functools.partial")):
                    args = [of(one) for one in node.args]
                    kwargs = {
                        word.arg or "": of(word.value) for word in node.keywords if word.arg != "device"
                    }
                    return _BUILTINS[name](*args, **kwargs) if name in _BUILTINS else Code(name, kwargs, args)
        raise Unknown

    def _meanings(
        self, module: Module, node: ast.Name | ast.Attribute, known: Mapping[str, Any]
    ) -> Iterator[Callable[[], Any]]:
        written, name = dotted(node), self.project.full_name(module, node)
        if written in known:
            yield lambda: known[written]
            if known[written] is not None:
                return
        for scope in module.scopes(node):
            values = module.assignments[scope].get(written, [])
            for value in sorted(values, key=lambda one: ((one.end_lineno or 0) >= node.lineno, -one.lineno)):
                yield partial(self.of, module, value, known)
            if isinstance(scope, ast.FunctionDef) and written in (
                given := parameters(scope, is_method=False)
            ):
                for caller, call in self.project.call_sites.get(f"{module.name}.{scope.name}", []):
                    if passed := arguments_of(call, list(given)).get(written):
                        yield partial(self.of, caller, passed)
                if default := given[written]:
                    yield partial(self.of, module, default)
                return
        if name in self.project.definitions or name.startswith("torch."):
            yield lambda: Code(name)
        yield from (partial(self.of, *source) for source in self.project.assigned(name))
        if isinstance(node, ast.Attribute):  # such as `args.width`
            yield lambda: _member(self.of(module, node.value, known), node.attr)
            yield partial(self.setting, node.attr, module)


def _matching(table: dict[str, Any], name: str) -> list[Any]:
    return [value for pattern, value in table.items() if re.fullmatch(pattern, name.lower())]


def _members(module: Module, name: str) -> list[str]:
    """What a file reads from a settings object."""
    read = (one for one in module.parents if isinstance(one, ast.Attribute) and one.attr != name)
    found = {one.attr for one in read if dotted(one.value) in (name, f"self.{name}")}
    return sorted(one for one in found if not _SETTINGS_OBJECT.fullmatch(one))


def _member(owner: Any, key: Any) -> Any:
    try:
        return (owner.kwargs or {} if isinstance(owner, Code) else owner)[key]
    except (LookupError, TypeError) as error:
        raise Unknown from error


def _plain(value: Any) -> Any:
    """Of a settings file, where YAML also has dates and the like."""
    try:
        return ast.literal_eval(repr(value))
    except (ValueError, SyntaxError) as error:
        raise Unknown from error


def _first(attempts: Iterable[Callable[[], Any]]) -> Any:
    """The first value that is known. None often stands for "set later", so it comes last."""
    is_none = False
    for attempt in attempts:
        with suppress(Unknown):
            if (value := attempt()) is not None:
                return value
            is_none = True
    if not is_none:
        raise Unknown
    return None
