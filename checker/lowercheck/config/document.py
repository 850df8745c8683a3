"""The layout of a config: its top level, its models and its variants."""

import re

from lowercheck.backends import TARGETS
from lowercheck.config import forms, values
from lowercheck.config.forms import Entries, Form
from lowercheck.config.names import folded, quoted
from lowercheck.config.settings import ALL_OPTIONS, SETTINGS
from lowercheck.config.sources import SOURCE_KEYS
from lowercheck.config.yaml_file import Node

MAX_NAME_BYTES = 100
_WINDOWS_DEVICE = r"(con|prn|aux|nul|com[1-9]|lpt[1-9])(\..*)?"


def name_problem(name: str, dots: bool = True) -> str | None:
    """Why a name cannot be part of MODEL.TARGET.pte. A target has no dots, so no two pairs share a file."""
    if not re.fullmatch(r"\w[\w.+-]*" if dots else r"\w[\w+-]*", name):
        return f"use letters, digits and {'_ - + .' if dots else '_ - +'}, starting with a letter or a digit"
    if len(name.encode()) > MAX_NAME_BYTES:
        return f"the limit is {MAX_NAME_BYTES} bytes"
    if re.fullmatch(_WINDOWS_DEVICE, name.lower()):
        return "Windows reserves it"
    return None


def _registry(kind: str, entry: Form) -> Form:
    def check(entries: Entries, _: Node) -> Entries:
        seen: dict[str, str] = {}
        for name in entries:
            if problem := name_problem(name, dots=kind == "model"):
                raise entries.error(name, f"{quoted(name)} cannot name a {kind} and its .pte file: {problem}")
            twin = seen.setdefault(name.lower() if kind == "model" else folded(name), name)
            if twin != name:
                raise entries.error(
                    name, f"the {kind}s {quoted(twin)} and {quoted(name)} are too alike; rename one"
                )
        return entries

    return forms.converted(forms.named(entry), check)


def _shared(name: str, form: Form) -> Form:
    """A form that several layers use, which the schema spells out once."""
    return Form(form.read, {"$ref": f"#/definitions/{name}"})


# Variants are known only once the whole file is read, so a target's name stays a node until then.
_TARGET = forms.converted(
    forms.text("a target's name (several go in [brackets])", "[^,]+"), lambda _, node: node
)
_TARGET = Form(_TARGET.read, {"anyOf": [{"enum": list(TARGETS)}, _TARGET.schema]})
_SETTINGS = {name: _shared(name, form) for name, form in SETTINGS.items()}
_MISPLACED = dict.fromkeys(ALL_OPTIONS, "put it under 'options:'") | dict.fromkeys(
    SOURCE_KEYS, "indent it under a model's name, under 'models:'"
)

_MODEL = forms.record(
    {
        **SOURCE_KEYS,
        "targets": forms.many(_TARGET).described("This model's targets, in place of the top level's."),
        "per_target": forms.named(forms.record(_SETTINGS, misplaced=_MISPLACED)).described(
            "Settings for this model on one target."
        ),
        **_SETTINGS,
    },
    misplaced=_MISPLACED,
)
_VARIANT = forms.record(
    {
        "base": _TARGET.described("The built-in target or the variant that this one starts from."),
        "recipe": values.REFERENCE.described("A function that supplies the whole recipe."),
        "then": forms.many(_TARGET).described("Targets whose partitioners take what this one leaves."),
        **_SETTINGS,
    },
    misplaced=_MISPLACED,
)
CONFIG = forms.record(
    {
        "targets": forms.many(_TARGET).described("The targets of models that name none."),
        "models": _registry("model", _MODEL).described("The models to check, by name."),
        "variants": _registry("variant", _VARIANT).described("Targets of your own, by name."),
        "baseline": values.PATH.described("The file that `lowercheck accept` writes."),
        "template": forms.converted(values.PATH, values.existing_file).described(
            "A Jinja template for the comment."
        ),
        "python_path": forms.many(values.PATH).described("Folders that go first on sys.path."),
        **_SETTINGS,
    },
    required=("models",),
    misplaced=_MISPLACED,
    ignored_prefix="x-",
)
