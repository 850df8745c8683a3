import json

import pytest
from msgspec.structs import replace

from lowercheck.config.load import load_plan
from lowercheck.errors import ConfigError
from lowercheck.explain.paste import ConfigText

SETTINGS = {"export": {"int32_inputs": True}, "passes": ["new:Pass"]}
HEAD = "targets: [vulkan, tosa-fp]\nmodels:\n"
OTHER = "\n  # the next one\n  other:\n    factory: m:other\n"
OWN = "  m:\n    factory: m:build\n"
CONFIGS = {
    "plain": HEAD + OWN + OTHER,
    "last, with no newline": HEAD + OTHER + OWN.rstrip(),
    "four spaces": HEAD + "    m:\n        factory: m:build\n    other:\n        factory: m:other\n",
    "another target's settings": HEAD + OWN + "    per_target:\n      vulkan: {max_partitions: 1}\n" + OTHER,
    "the same target's": HEAD + OWN + "    per_target:\n      TOSA_FP:\n        passes: old:Pass\n" + OTHER,
    "an empty per_target": HEAD + OWN + "    per_target:\n" + OTHER,
    "a list at the key's indent": HEAD + OWN + "    allow:\n    - aten.sort.default\n" + OTHER,
    "flow": HEAD + "  m: {factory: 'm:build', tolerance: {relative: 1e-3}}\n" + OTHER,
    "text like a number": HEAD + "  m: {class: 'm:Net', args: ['1e-3', 010], inputs: [[1, 2]]}\n" + OTHER,
    "an alias": "x-m: &m\n  factory: m:build\n" + HEAD + "  m: *m\n  other: *m\n",
    "an anchor": HEAD + "  m: &m\n    factory: m:build\n  other:\n    <<: *m\n",
    "merged settings": "x-s: &s\n  per_target: {tosa-fp: {passes: [old:Pass]}, vulkan: {numerics: no}}\n"
    + HEAD
    + OWN
    + "    <<: *s\n  other: {factory: 'm:other', <<: *s}\n",
    "json": json.dumps({"targets": ["vulkan", "tosa-fp"], "models": {"m": {"factory": "m:build"}}}, indent=1),
    "document markers": "---\n" + HEAD + OWN + "...\n",
    "windows": "\ufeff" + (HEAD + OWN + OTHER).replace("\n", "\r\n"),
}


def opened(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "lowercheck.yaml"
    path.write_bytes(text.encode(encoding))
    plan = load_plan(path)
    return plan, {pair.name: pair for pair in plan.pairs}


@pytest.mark.parametrize("name", CONFIGS)
def test_a_paste_changes_its_pair_and_no_other(tmp_path, name):
    plan, before = opened(tmp_path, CONFIGS[name])
    paste, promised = ConfigText(plan).with_settings(before["m/tosa-fp"], SETTINGS)
    assert plan.path.read_bytes() == CONFIGS[name].encode()
    assert [file.name for file in tmp_path.iterdir()] == ["lowercheck.yaml"]

    _, after = opened(tmp_path, paste.applied_to(CONFIGS[name].lstrip("\ufeff")))
    assert after.pop("m/tosa-fp") == promised
    old = before.pop("m/tosa-fp")
    export = replace(old.pipeline.export, int32_inputs=True)
    assert promised.pipeline == replace(
        old.pipeline, export=export, passes=(*old.pipeline.passes, "new:Pass")
    )
    assert promised.source == old.source
    assert [pair.pipeline for pair in after.values()] == [pair.pipeline for pair in before.values()]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_new_settings_replace_no_line(tmp_path, encoding):
    plan, pairs = opened(tmp_path, CONFIGS["another target's settings"], encoding)
    paste, _ = ConfigText(plan).with_settings(pairs["m/tosa-fp"], {"numerics": True})
    assert (paste.after, paste.replaces, paste.lines) == (6, 0, ["      tosa-fp:", "        numerics: true"])


def test_a_list_in_options_is_replaced(tmp_path):
    own = "    per_target:\n      vulkan:\n        options: {operator_blocklist: [aten.a, aten.b]}\n"
    plan, pairs = opened(tmp_path, HEAD + OWN + own)
    options = {"operator_blocklist": ["aten.b"]}
    _, pair = ConfigText(plan).with_settings(pairs["m/vulkan"], {"options": options})
    assert pair.pipeline.partitioners[0].options == options


def test_settings_that_the_loader_refuses_are_refused(tmp_path):
    plan, pairs = opened(tmp_path, CONFIGS["plain"])
    with pytest.raises(ConfigError, match="cannot be quantised"):
        ConfigText(plan).with_settings(pairs["m/tosa-fp"], {"quantize": True})
