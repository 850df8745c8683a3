"""Whether a pair is quantised, and how.

- Integer targets are quantised and float ones are not; a backend's options may decide.
- `true`, `false`, `weights` and `activations` switch it at any layer.
- Any other key switches it on in a layer about one target. In a layer that targets share it only adjusts
  those that are quantised, so that a model's calibration data does not quantise its Vulkan build.
"""

from collections.abc import Sequence
from typing import Any

from lowercheck.backends import BACKENDS
from lowercheck.config.forms import Entries
from lowercheck.config.names import quoted
from lowercheck.config.plan import Quantize
from lowercheck.config.variants import Target

_ADVICE = "to set it for one target, use 'per_target' or a variant"


def quantization(
    target: Target, options: dict[str, Any], layers: Sequence[Entries], shared: Sequence[Entries]
) -> Quantize | None:
    backend = BACKENDS[target.backend]
    needed = backend.needs_quantization(target.built_in.partitioner.options | options)
    wanted = target.built_in.quantized if needed is None else needed
    chosen: dict[str, Any] = {}
    deciding = None
    for layer in layers:
        setting = layer.get("quantize")
        if isinstance(setting, bool):
            wanted, deciding = setting, layer
        elif setting is not None:
            chosen |= setting
            is_shared = any(layer is other for other in shared)
            if not is_shared or "weights" in setting or "activations" in setting:
                wanted, deciding = True, layer
    if not wanted:
        return None
    if deciding is None:
        return Quantize(**chosen)

    name = quoted(target.name)
    if needed is False:
        raise deciding.error("quantize", f"{name} has no INT profile and cannot be quantised; {_ADVICE}")
    schemes = backend.schemes
    if not schemes:
        if set(chosen) <= {"calibration"}:
            return Quantize(**chosen)
        raise deciding.error(
            "quantize", f"the recipe of {name} supplies the quantiser; only 'calibration' applies"
        )
    if not backend.per_tensor and chosen.get("per_channel") is False:
        raise deciding.error("quantize", f"{name} only quantises per channel; {_ADVICE}")
    weights = chosen.setdefault("weights", "int8")
    if weights not in schemes:
        raise deciding.error("quantize", f"{name} has no {weights} weights; {_ADVICE}")
    if chosen.setdefault("activations", schemes[weights][0]) not in schemes[weights]:
        cause = f"with {weights} weights, {name} takes {' or '.join(schemes[weights])} activations"
        raise deciding.error("quantize", f"{cause}, not {chosen['activations']}; {_ADVICE}")
    return Quantize(**chosen)
