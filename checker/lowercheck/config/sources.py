"""The keys of a model's entry that say where the model comes from."""

from lowercheck.config import commands, forms, values
from lowercheck.config.forms import Entries, Form
from lowercheck.config.names import quoted
from lowercheck.config.plan import Dimension, Input, Source
from lowercheck.config.yaml_file import Node

_FLOATS = ("float32", "float16", "bfloat16", "float64")
_INTEGERS = {f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)} | {
    "uint8": (0, 255),
    "bool": (0, 1),
}
_DTYPE_ALIASES = {f"torch.{name}": name for name in (*_FLOATS, *_INTEGERS)} | {
    "float": "float32",
    "half": "float16",
    "double": "float64",
    "int": "int32",
    "long": "int64",
}
_IDENTIFIER = forms.text("a Python name", "[A-Za-z_][A-Za-z0-9_]*")


def _dimension(entry: Entries, node: Node) -> Dimension:
    low, high = entry.get("min", 1), entry["max"]
    if low >= high:
        raise node.error("a dynamic size needs min below max; write a fixed size as a plain number")
    example = entry.get("example", high)
    if not max(low, 2) <= example <= high:
        raise entry.error(
            "example", "example must be from min to max, and at least 2: torch fixes sizes 0 and 1"
        )
    return Dimension(name=entry["name"], min=low, max=high, example=example)


def _input(entry: Entries, node: Node) -> Input:
    tensor = Input(**entry)
    if tensor.range:
        low, high = tensor.range
        if low > high:
            raise entry.error("range", "range takes the lowest value first")
        limits = _INTEGERS.get(tensor.dtype)
        if limits and not (low.is_integer() and high.is_integer() and limits[0] <= low and high <= limits[1]):
            raise entry.error("range", f"range takes whole numbers that fit {tensor.dtype}")
    return tensor


_DIMENSION = forms.record(
    {"name": _IDENTIFIER, "min": forms.integer(), "max": forms.integer(2), "example": forms.integer()},
    required=("name", "max"),
)
_SIZE = forms.short_or_long(forms.integer(), forms.converted(_DIMENSION, _dimension))


def _shape(node: Node, key: str) -> tuple[int | Dimension, ...]:
    if not isinstance(node.value, list):
        raise forms.mismatch(node, key, "a list of sizes for each tensor, such as [1, 3, 224, 224]")
    return tuple(_SIZE.read(size, "a size") for size in node.value)


_SHAPE = Form(_shape, {"type": "array", "items": _SIZE.schema})
_INPUT = forms.short_or_long(
    forms.converted(_SHAPE, lambda shape, _: Input(shape=shape)),
    forms.converted(
        forms.record(
            {
                "shape": _SHAPE,
                "dtype": forms.choice([*_FLOATS, *_INTEGERS], _DTYPE_ALIASES),
                "range": forms.exactly(2, forms.number(), "the lowest and the highest value, as in [0, 255]"),
                "keyword": _IDENTIFIER,
            },
            required=("shape",),
        ),
        _input,
    ),
)


def _inputs(node: Node, key: str) -> tuple[Input, ...]:
    """A list of tensors, or one tensor alone."""
    nodes = forms.items(node)
    if not nodes:
        raise node.error(f"{key} needs at least one tensor, such as [1, 3, 224, 224]")
    if any(isinstance(item.value, int) for item in nodes):
        nodes = [node]
    tensors: list[Input] = []
    keywords: set[str] = set()
    dimensions: dict[str, Dimension] = {}
    for item in nodes:
        tensor = _INPUT.read(item, key)
        if tensor.keyword in keywords:
            raise item.error(f"two inputs have the keyword {quoted(tensor.keyword)}")
        if tensor.keyword:
            keywords.add(tensor.keyword)
        for size in tensor.shape:
            if isinstance(size, Dimension) and dimensions.setdefault(size.name, size) != size:
                raise item.error(f"sizes named {quoted(size.name)} must have the same min, max and example")
        tensors.append(tensor)
    return tuple(tensors)


def _model_file(path: str, node: Node) -> str:
    if not path.endswith((".pt2", ".py")):
        raise node.error("file takes a .pt2 file, or a .py file with ModelUnderTest; weights go with 'class'")
    return values.existing_file(path, node) if path.endswith(".py") else path


_INPUTS = Form(_inputs, {"anyOf": [{"type": "array", "items": _INPUT.schema}, _INPUT.schema]})
_KINDS = {
    "command": commands.COMMAND.described("Your export command. Each program that it emits is a pair."),
    "factory": values.REFERENCE.described("A function that returns (model, args), among other forms."),
    "class": values.REFERENCE.described(
        "A module's class, a function that returns a module, or an EagerModelBase."
    ),
    "file": forms.converted(values.PATH, _model_file).described(
        "A .pt2 file, or a .py file with ModelUnderTest."
    ),
}
_CLASS_KEYS = {
    "args": forms.many(values.ARGUMENT).described("The positional arguments of `class`."),
    "kwargs": forms.named(values.ARGUMENT).described("The keyword arguments of `class`."),
    "weights": values.PATH.described("A state dict, saved by torch.save or safetensors."),
    "inputs": _INPUTS.described("The tensors that `forward` takes."),
    "methods": forms.named(_INPUTS).described("Several methods, each with its inputs."),
}
_SAMPLES = values.REFERENCE.described("A function that yields your own calls of the model, in order.")
SOURCE_KEYS = _KINDS | _CLASS_KEYS | {"samples": _SAMPLES}


def source_of(name: str, entry: Entries) -> Source:
    kinds = [key for key in entry if key in _KINDS]
    if not kinds:
        raise entry.node.error(
            f"model {quoted(name)} needs one of 'factory', 'class' and 'file', or a 'command'"
        )
    if len(kinds) > 1:
        raise entry.error(kinds[1], f"model {quoted(name)} has both {kinds[0]!r} and {kinds[1]!r}; keep one")
    for key in _CLASS_KEYS:
        if key in entry and "class" not in entry:
            raise entry.error(key, f"{key!r} goes with 'class'; a {kinds[0]} brings its own model and inputs")
    return Source(
        command=entry.get("command", ()),
        factory=entry.get("factory"),
        class_=entry.get("class"),
        file=entry.get("file"),
        args=entry.get("args", ()),
        kwargs=dict(entry.get("kwargs", {})),
        weights=entry.get("weights"),
        methods=_methods(entry),
        samples=entry.get("samples"),
    )


def _methods(entry: Entries) -> dict[str, tuple[Input, ...]]:
    if "methods" not in entry:
        return {"forward": entry["inputs"]} if "inputs" in entry else {}
    if "inputs" in entry:
        raise entry.error("methods", "give 'inputs' or 'methods', not both; 'inputs' is the method 'forward'")
    methods = entry["methods"]
    if not methods:
        raise entry.error("methods", "methods needs at least one method with its inputs")
    for method in methods:
        if not method.isidentifier():
            raise methods.error(method, f"{quoted(method)} is not the name of a method")
    return dict(methods)
