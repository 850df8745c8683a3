"""Remedies as changes to a team's export script. None is tried: that would overwrite the script's files."""

from collections.abc import Iterator

from msgspec import Struct

from lowercheck.backends.remedy import troubles
from lowercheck.config.plan import Pair
from lowercheck.explain.paste import Settings
from lowercheck.explain.remedies import remedies
from lowercheck.results import Result

_IN_WORDS = {
    "int32_inputs": "export with `.to(torch.int32)` on the int64 example inputs",
    "static_shapes": "leave `dynamic_shapes` out of `torch.export.export`",
    "check_ir_validity": "give `EdgeCompileConfig` the argument `_check_ir_validity={}`",
    "core_aten_exceptions": "add `torch.ops.{}` to `EdgeCompileConfig`'s `_core_aten_ops_exception_list`",
    "decompose": "call `run_decompositions(torch._decomp.get_decompositions([torch.ops.{}]))` first",
    "initialize_mutable_buffers": "add `InitializedMutableBufferPass([NAME])`, with the buffers' names, "
    "to the `passes` of `ExecutorchBackendConfig`",
    "share_mutable_buffers": "give `ExecutorchBackendConfig` the argument "
    "`memory_planning_pass=MemoryPlanningPass(share_mutable_buffers=True)`",
}


class Suggestion(Struct, kw_only=True):
    title: str
    changes: list[str]
    cost: str


def suggestions(pair: Pair, result: Result) -> list[Suggestion]:
    if result.error and result.error.stage == "command":
        return []
    if result.program and not result.program.backends and not result.error and troubles(result):
        change = "pass `partitioner=[...]` to `to_edge_transform_and_lower`, or call `to_backend`"
        return [Suggestion(title="a partitioner", changes=[change], cost="the app must link its backend")]
    offers = (offer for remedy in remedies(pair) for offer in remedy(pair, result))
    return [
        Suggestion(title=one.title, changes=list(_changes(one.settings)), cost=one.cost) for one in offers
    ]


def _changes(settings: Settings) -> Iterator[str]:
    for group, values in settings.items():
        if group == "passes":
            for module, _, name in (reference.partition(":") for reference in values):
                yield f"add `{name}()`, from `{module}`, to `transform_passes`"
        elif group == "options":
            yield from (
                f"set the partitioner's option `{name}` to `{value!r}`" for name, value in values.items()
            )
        elif not isinstance(values, dict):
            yield f"do what `{group}: {values}` does in a config"
        else:
            for name, value in values.items():
                words = _IN_WORDS.get(name, f"do what `{group}.{name}: {{}}` does in a config")
                yield from map(words.format, value if isinstance(value, list) else [value])
