"""Checks on the layers that several targets share: the top level and a model."""

from collections.abc import Sequence

from lowercheck.backends import BACKENDS, TARGETS
from lowercheck.config.forms import Entries
from lowercheck.config.plan import Pair


def check_shared(layer: Entries, pairs: Sequence[Pair]) -> None:
    """A shared setting must reach some target, or the user checks less than they think."""
    for option in layer.get("options", ()):
        if not any(option in pair.pipeline.partitioners[0].options for pair in pairs):
            names = ", ".join(dict.fromkeys(pair.target for pair in pairs))
            raise layer["options"].error(option, f"{option!r} is not an option of any target here: {names}")
        if any(option == backend.hardware_option for backend in BACKENDS.values()):
            _check_distinct(layer["options"], option, pairs)
    setting = layer.get("quantize")
    if isinstance(setting, dict) and not any(pair.pipeline.quantize for pair in pairs):
        raise layer.error(
            "quantize", "no target here is quantised; add 'weights: int8' to switch quantisation on"
        )


def _check_distinct(options: Entries, option: str, pairs: Sequence[Pair]) -> None:
    """With one accelerator for both Ethos-U targets, a report would name one that was never checked."""
    seen: dict[tuple[str, str, bool], str] = {}
    for pair in pairs:
        if pair.target in TARGETS and (value := pair.pipeline.partitioners[0].options.get(option)):
            twin = seen.setdefault((pair.model, value, pair.pipeline.quantize is None), pair.target)
            if twin != pair.target:
                cause = f"this {option} makes {twin} and {pair.target} the same"
                raise options.error(option, f"{cause}; set it under 'per_target' or in a variant")
