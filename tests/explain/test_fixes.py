"""Remedies against the real ExecuTorch."""

import re

TOKENS = "return self.secret_table(x) + self.secret_table(torch.arange(4))"


def fixes_of(explainer, seconds=300):
    explainer.find_fixes(seconds)
    return explainer.explanations[0].fixes


def objections(fixes):
    return {" + ".join(attempt.remedies): attempt.objection for attempt in fixes.rejected}


def test_pasting_the_printed_lines_gives_the_stated_effect(repo, explainer, shown):
    own = "per_target:\n  tosa_fp:\n    export: {strict: false}  # ours\n    max_partitions: 5"
    found = explainer(TOKENS, "tosa-fp", example="torch.randint(20, (1, 4))", settings=own)
    config = repo.path / "lowercheck.yaml"
    lines = config.read_text().splitlines()
    best = fixes_of(found).offered[0]
    assert best.remedies == ["Arm's int64 passes", "int32 inputs"]
    assert config.read_text().splitlines() == lines

    text = shown(found)
    stated = re.search(r"effect: (\d+) leftovers to (\d+), \d+ partitions? to (\d+)", text)
    first, last, block = re.search(r"(?s)in place of lines (\d+) to (\d+)\n\n(.*?)\n\n", text).groups()
    lines[int(first) - 1 : int(last)] = block.splitlines()
    after = repo.check_one("\n".join(lines))
    assert int(stated[1]) > 0
    assert (len(after.leftovers), after.partitions) == (int(stated[2]), int(stated[3]))
    assert (after.status, after.pte_sha256) == ("pass", best.result.pte_sha256)
    assert repo.plan.pairs[0].policy.max_partitions == 5
    assert "the app must pass int32" in text


def test_a_remedy_that_makes_the_numbers_wrong_is_not_offered(explainer):
    fixes = fixes_of(explainer("return (x + 1).float()", "tosa-fp", example="torch.tensor([2**40, 1])"))
    assert objections(fixes)["Arm's int64 passes"] == "the numbers go wrong"
    assert ["Arm's int64 passes"] not in [fix.remedies for fix in fixes.offered]


def test_a_program_that_cannot_load_is_no_fix(explainer):
    fixes = fixes_of(explainer("return torch.addmv(x[0, :3], x, x[1]).relu()", "vulkan"))
    assert "would not load" in objections(fixes)["an exception for aten.addmv.default"]
    assert [fix.remedies for fix in fixes.offered] == [["decomposing aten.addmv.default"]]
    assert fixes.offered[0].result.status == "pass"


def test_an_exception_helps_an_operator_that_has_a_kernel(explainer):
    body = "return torch.bitwise_left_shift(x, x)"
    (fix,) = fixes_of(explainer(body, "vulkan", example="torch.ones(3, 3).int()")).offered
    assert fix.remedies == ["an exception for aten.bitwise_left_shift.Tensor"]
    assert fix.remaining == ["aten.bitwise_left_shift.Tensor on the CPU"]


def test_static_shapes(explainer):
    shapes = "({0: torch.export.Dim('rows', min=2, max=12)},)"
    found = explainer("return F.pad(x, (0, 0, 0, 16 - x.shape[0])).relu()", "vulkan", shapes=shapes)
    (fix,) = fixes_of(found).offered
    assert (fix.remedies, fix.result.status) == (["static shapes"], "pass")


def test_a_vulkan_restriction_is_lifted_for_this_target(explainer):
    settings = "options: {skip_bool_tensors: true}"
    fix = fixes_of(explainer("return torch.where(x > 0.5, x, -x)", "vulkan", settings=settings)).offered[0]
    assert (fix.remedies, fix.result.status) == (["skip_bool_tensors: false"], "pass")


def test_another_profile_says_that_it_needs_other_hardware(explainer):
    found = explainer("return x & (x + x)", "tosa-fp", example="torch.ones(3, 8).int()")
    fix = fixes_of(found).offered[0]
    assert (fix.remedies, fix.result.leftovers) == (["TOSA-1.0+INT+FP"], [])
    assert fix.costs[0].startswith("other hardware")


def test_it_says_what_it_tried_and_what_it_had_no_time_for(explainer, shown):
    found = explainer("return x.sort().values.relu()", "vulkan")
    assert fixes_of(found, seconds=0).untried == [["decomposing aten.sort.default"]]
    assert "out of time for: decomposing aten.sort.default" in shown(found)
    assert fixes_of(found).offered == []
    assert "tried: decomposing aten.sort.default: torch has no decomposition" in shown(found)
    assert "no fix: nothing that was tried helps" in shown(found)


def test_accepted_leftovers_need_no_fix(explainer, shown):
    found = explainer("return x.topk(2).values.relu()", "vulkan", settings="allow: [aten.topk.default]")
    assert fixes_of(found) is None
    assert "nothing to fix" in shown(found)
