"""Reading parameters and arguments from a syntax tree."""

import ast


def parameters(function: ast.FunctionDef, is_method: bool = True) -> dict[str, ast.expr | None]:
    """Each parameter with its default."""
    signature = function.args
    positional = [*signature.posonlyargs, *signature.args]
    defaults = [*[None] * (len(positional) - len(signature.defaults)), *signature.defaults]
    listed = zip([*positional, *signature.kwonlyargs], [*defaults, *signature.kw_defaults], strict=True)
    return {argument.arg: default for argument, default in list(listed)[is_method:]}


def required(function: ast.FunctionDef, is_method: bool = True) -> list[str]:
    return [name for name, default in parameters(function, is_method).items() if default is None]


def arguments_of(call: ast.Call, names: list[str]) -> dict[str, ast.expr]:
    """A call's arguments by name. `**more` has the empty name."""
    return dict(zip(names, call.args, strict=False)) | {word.arg or "": word.value for word in call.keywords}
