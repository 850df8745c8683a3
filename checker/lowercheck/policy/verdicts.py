"""From the workers' facts to each pair's verdict."""

from collections.abc import Sequence

from msgspec.structs import replace

from lowercheck.config.plan import Pair, Plan
from lowercheck.policy.accepting import Acceptance, accept
from lowercheck.policy.baseline import Baseline, PairRecord
from lowercheck.policy.budgets import budget_findings, evidence_findings, partition_growth
from lowercheck.policy.expectations import expectation_findings
from lowercheck.policy.findings import status_of
from lowercheck.policy.known_failures import excused
from lowercheck.policy.phrases import no_kernel, pair_name
from lowercheck.policy.programs import absent_programs, with_current_names, with_programs
from lowercheck.policy.quality import quality_findings
from lowercheck.policy.settings import settings_of
from lowercheck.policy.unused import unused_in_baseline, unused_in_config
from lowercheck.results import Finding, Result


def judge(plan: Plan, facts: Sequence[Result], baseline: Baseline) -> tuple[list[Result], list[str]]:
    """Judged copies of `facts`, in their order, and notes on the whole run.

    `plan` is the whole config's, even when `facts` covers only some of its pairs.
    """
    facts = [replace(fact, findings=[*fact.findings, *absent_programs(plan, fact)]) for fact in facts]
    plan, baseline = with_programs(plan, facts), with_current_names(baseline, facts)
    pairs = {pair.name: pair for pair in plan.pairs}
    results = []
    spare = {}
    for fact in facts:
        name = pair_name(fact)
        record = baseline.record(name)
        acceptance = accept(fact.leftovers, pairs[name].policy, record.calls)
        spare[name] = acceptance.spare
        results.append(_judged(fact, pairs[name], record, acceptance))
    by_name = {pair_name(result): result for result in results}
    return results, [*unused_in_config(plan, by_name), *unused_in_baseline(plan, baseline, by_name, spare)]


def _judged(fact: Result, pair: Pair, record: PairRecord, acceptance: Acceptance) -> Result:
    policy = pair.policy
    findings = [
        *fact.findings,
        *(Finding(level="error", kind="kernel", message=no_kernel(op)) for op in acceptance.vetoed),
        *partition_growth(fact, record.partitions),
        *budget_findings(fact, pair),
        *evidence_findings(fact, policy.require),
        *quality_findings(fact, policy),
        *expectation_findings(fact, policy.expect),
    ]
    if fact.partitions is None and fact.error is None:
        message = "lowering ended with neither partitions nor a crash, so nothing was checked"
        findings.append(Finding(level="error", kind="incomplete", message=message))
    result = excused(replace(fact, leftovers=acceptance.leftovers, findings=findings), policy.known_failures)
    result.settings = settings_of(pair, record)
    result.status = status_of(result)
    return result
