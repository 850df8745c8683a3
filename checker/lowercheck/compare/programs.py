"""Lining up a command's programs at the base with those at the head, whatever each side calls them."""

from msgspec.structs import replace

from lowercheck.config.plan import UNNAMED, Plan
from lowercheck.policy.phrases import pair_name
from lowercheck.policy.programs import counterparts, with_programs
from lowercheck.results import Report


def under_head_names(base: Report, head: Report, plan: Plan) -> tuple[Report, list[str]]:
    """The base under the head's names, and the names that the head's `plan` registers."""
    results, not_checked = list(base.results), list(base.not_checked)
    for model in dict.fromkeys(one.model for one in head.results):
        now = [one for one in head.results if one.model == model]
        if f"{model}/{UNNAMED}" in not_checked:
            not_checked.remove(f"{model}/{UNNAMED}")
            not_checked += map(pair_name, now)
        before = next((one.program for one in results if one.model == model), None)
        if before and now[0].program:
            renamed = counterparts(before.siblings, now[0].program.siblings)
            # One that is gone may have left its name to another.
            gone = {name: f"{name}-before" for name in renamed.values() if name not in renamed}
            results = [
                replace(one, target=(gone | renamed).get(one.target, one.target))
                if one.model == model
                else one
                for one in results
            ]
    plan = with_programs(plan, head.results)
    names = [*map(pair_name, results), *not_checked]
    registered = [*(pair.name for pair in plan.pairs), *filter(plan.registers, names)]
    return replace(base, results=results, not_checked=not_checked), registered
