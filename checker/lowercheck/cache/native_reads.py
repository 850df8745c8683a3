"""Noting the files that native code opens, which raises no audit event."""

import contextlib
import functools
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

from lowercheck.cache.tracking import Tracker
from lowercheck.intercepting import call_first

# By module. Each takes the path as one of its first two arguments, or under one of `_KEYWORDS`.
_READERS = {
    "torch": ("from_file", "UntypedStorage.from_file", "jit.load", "export.load", "_ops._Ops.load_library"),
    "torchvision.io.image": ("read_file",),
    "cv2": ("imread",),
    "h5py": ("File.__init__",),
    "soundfile": ("SoundFile.__init__",),
    "tokenizers": ("Tokenizer.from_file",),
    "sentencepiece": ("SentencePieceProcessor.LoadFromFile",),
    "onnxruntime": ("InferenceSession.__init__",),
    "pyarrow.parquet": ("read_table", "ParquetFile.__init__"),
}
_WRITERS = {"torch": ("save", "export.save"), "safetensors.torch": ("save_file",)}
_KEYWORDS = ("filename", "f", "path", "name", "file", "source", "path_or_bytes")


def track_native_reads(tracker: Tracker, patch: Callable[[str, Callable[[ModuleType], None]], None]) -> None:
    """`patch` changes a module as soon as it is imported."""
    for module, names in _READERS.items():
        patch(module, functools.partial(_wrap, functools.partial(tracker.note, "file"), names))
    for module, names in _WRITERS.items():
        patch(module, functools.partial(_wrap, functools.partial(_wrote, tracker), names))
    patch("safetensors", functools.partial(_wrap_safe_open, tracker))


def _wrote(tracker: Tracker, path: object) -> None:
    if isinstance(path, str | os.PathLike):
        tracker.wrote(os.fspath(path))


def _wrap(note: Callable[[object], None], names: tuple[str, ...], module: object) -> None:
    def note_paths(*args: object, **kwargs: object) -> None:
        for path in (*args[:2], *map(kwargs.get, _KEYWORDS)):
            note(path)

    for dotted in names:
        *above, name = dotted.split(".")
        owner = functools.reduce(lambda found, part: getattr(found, part, None), above, module)
        if hasattr(owner, name):
            with contextlib.suppress(TypeError):  # a native class that cannot be changed
                call_first(owner, name, note_paths)


def _wrap_safe_open(tracker: Tracker, safetensors: Any) -> None:
    stock = safetensors.safe_open

    class Opener(type):
        """Stands in for a class that cannot be subclassed, and that annotations use as a type."""

        def __call__(cls, filename: Any, *args: Any, **kwargs: Any) -> Any:
            tracker.note("file", filename)
            return stock(filename, *args, **kwargs)

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, stock)

    safetensors.safe_open = Opener("safe_open", (), {})
