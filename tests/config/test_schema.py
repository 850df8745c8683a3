import copy
import json

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from lowercheck.config.load import load_plan
from lowercheck.config.schema import SHIPPED, schema_text
from lowercheck.errors import ConfigError

VALIDATOR = jsonschema.Draft7Validator(json.loads(schema_text()))
RICH = yaml.safe_load("""
targets: [Vulkan, board]
baseline: accepted.yaml
python_path: [.]
timeout: 5m
x-note: anything
variants:
  board:
    base: ethos-u55
    then: [xnnpack]
    options: {accelerator: Ethos-U55-256, extra_flags: [--verbose-all]}
    quantize: {weights: int4, calibration: "a:data"}
models:
  m:
    class: a:Net
    args: [1]
    kwargs: {depth: 2}
    weights: w.pt
    inputs: [[1, 2], {shape: [{name: n, max: 4}], dtype: long, range: [0, 3], keyword: ids}]
    allow: [aten.sort.default, {op: "*", module: head, count: 1, reason: why}]
    known_failure: {reason: why, stage: lower, pass: P, type: E}
    max_size: 2 MB
    tolerance: {steps: 2}
    edge: {decompose: [aten.gelu.default]}
    setup: [a.b]
    per_target:
      vulkan: {options: {texture_limits: [1, 2, 3], memory_layout_override: width_packed}}
""")


def test_the_shipped_schema_is_current():
    assert SHIPPED.read_text(encoding="utf-8") == schema_text(), "run `python -m lowercheck.config.schema`"
    jsonschema.Draft7Validator.check_schema(VALIDATOR.schema)


def test_schema_and_loader_accept_a_rich_config(load):
    VALIDATOR.validate(RICH)
    assert len(load(json.dumps(RICH)).pairs) == 2


def spots(value, path=()):
    yield path, value
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from spots(value[key], (*path, key))


def changed(path, value):
    holder = config = copy.deepcopy(RICH)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    return config


MAPPINGS = [path for path, value in spots(RICH) if isinstance(value, dict) and "kwargs" not in path]


@pytest.mark.parametrize("path", MAPPINGS, ids=str)
def test_schema_and_loader_refuse_an_unknown_key_anywhere(refusal, path):
    config = changed((*path, "surprise"), 1)
    assert not VALIDATOR.is_valid(config)
    assert "'surprise'" in refusal(json.dumps(config))


ODD = st.sampled_from([None, True, 0, -1, 2, 1.5, 10**30, "", "\0", "a:b", "..", "/", "é", "vulkan", "int8"])
VALUES = ODD | st.lists(ODD, max_size=3) | st.sampled_from([value for _, value in spots(RICH)])


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(st.sampled_from([path for path, _ in spots(RICH) if path]), VALUES)
def test_any_value_anywhere_loads_or_gets_a_line(tmp_path_factory, path, value):
    file = tmp_path_factory.getbasetemp() / "changed.yaml"
    file.write_text(json.dumps(changed(path, value), indent=1))
    try:
        assert load_plan(file).pairs
    except ConfigError as error:
        assert str(error).removeprefix(f"{file}:").partition(":")[0].isdigit()
