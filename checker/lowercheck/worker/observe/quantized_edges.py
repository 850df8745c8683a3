"""Programs that take or give integers where their model has floats, after ExecuTorch's `QuantizeInputs`."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.export import ExportedProgram

from lowercheck.worker.compat.patching import wrap
from lowercheck.worker.observe.snapshot import Form, Op, Ref, Snapshot

_KEY = "lowercheck_quantized_edges"  # in a graph module's metadata, which passes keep
_Scheme = tuple[float, int, int, int, torch.dtype]  # scale, zero point, least, most


class Edges(NamedTuple):
    inputs: dict[int, _Scheme]
    outputs: dict[int, _Scheme]  # by position among the model's own

    def taken(self, inputs: Sequence[Any]) -> list[Any]:
        return _converted("quantize", inputs, self.inputs)

    def given(self, outputs: Sequence[Any]) -> list[Any]:
        return _converted("dequantize", outputs, self.outputs)

    def in_floats(self, snapshot: Snapshot) -> Snapshot:
        """A graph from any point on the way, taking the model's inputs as the program rounds them."""
        if not self.inputs and not self.outputs:
            return snapshot
        ops: list[Op] = []
        dtypes = {op.key: op.form.dtypes for op in snapshot.ops}

        def append(name: str, source: int, scheme: _Scheme, key: int | None = None) -> int:
            key = -2 - len(ops) if key is None else key
            form = Form(str(_operator(name)), "", None, None, None)
            ops.append(Op(key, "call_function", form, _operator(name), (Ref(source), *scheme), {}, [source]))
            return key

        for op in snapshot.ops:
            if op.kind == "input" and (scheme := self.inputs.get(int(op.form.arguments))):
                ops.append(dataclasses.replace(op, key=-2 - len(ops)))
                if op.form.dtypes.is_floating_point:
                    append("dequantize", append("quantize", ops[-1].key, scheme), scheme, op.key)
                else:
                    append("quantize", ops[-1].key, scheme, op.key)
            elif op.kind == "output":
                values = list(op.args[0])
                own = [at for at, label in enumerate(snapshot.labels or ()) if label == "output"]
                for index, scheme in self.outputs.items():
                    if not dtypes[key := values[own[index]].key].is_floating_point:
                        values[own[index]] = Ref(append("dequantize", key, scheme))
                keys = [value.key for value in values if isinstance(value, Ref)]
                ops.append(dataclasses.replace(op, args=(values,), inputs=keys))
            else:
                ops.append(op)
        return Snapshot(ops, snapshot.labels)


def of(program: ExportedProgram) -> Edges:
    return Edges(*program.graph_module.meta.get(_KEY, ({}, {})))


def observe() -> None:
    def noted(
        side: str, stock: Callable[..., Any], exported_program: ExportedProgram, *args: Any, **kwargs: Any
    ) -> Any:
        scheme, index = stock(exported_program, *args, **kwargs), args[0] if args else kwargs[f"{side}_index"]
        inputs, outputs = map(dict, of(exported_program))
        specs = exported_program.graph_signature.output_specs
        updates = sum(spec.kind.name != "USER_OUTPUT" for spec in specs)
        if side == "input":
            inputs[index] = tuple(scheme[:5])
        else:
            outputs[index - updates] = tuple(scheme[:5])
        exported_program.graph_module.meta[_KEY] = inputs, outputs
        return scheme

    for side in ("input", "output"):
        place = f"executorch.exir.passes.quantize_io_pass:quantize_{side}"
        wrap(place, functools.partial(noted, side), everywhere=True)


def _operator(name: str) -> Callable[..., torch.Tensor]:
    return getattr(torch.ops.quantized_decomposed, f"{name}_per_tensor").default


def _converted(name: str, values: Sequence[Any], schemes: dict[int, _Scheme]) -> list[Any]:
    return [
        _operator(name)(value, *schemes[at]) if at in schemes else value for at, value in enumerate(values)
    ]
