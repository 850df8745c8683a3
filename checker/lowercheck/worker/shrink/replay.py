"""Running a lowered program in a reproducer, which holds a copy of this."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram


def run(
    program: ExportedProgram, args: Sequence[Any], delegates: Mapping[str, Callable[..., Any]] | None = None
) -> list[Any]:
    """On torch, but for the backends in `delegates`."""

    class Runner(torch.fx.Interpreter):
        def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
            if target is not torch.ops.higher_order.executorch_call_delegate:
                return target(*args, **kwargs)
            delegate, *inputs = args
            replay = (delegates or {}).get(delegate.backend_id)
            return replay(delegate, inputs) if replay else run(delegate.original_module, inputs)

    signature, stored, given = program.graph_signature, program.state_dict | program.constants, iter(args)
    values = [stored[spec.target] if spec.target else next(given) for spec in signature.input_specs]
    results = Runner(program.graph_module).run(
        *[value.detach().clone() for value in values], enable_io_processing=False
    )
    return [
        result
        for result, spec in zip(results, signature.output_specs, strict=True)
        if spec.kind.name == "USER_OUTPUT"
    ]
