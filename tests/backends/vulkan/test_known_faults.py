"""Each entry of the data file, against its model and its near miss."""

import re
import sys
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

import pytest

from lowercheck.backends.vulkan.known_faults import knowledge

sys.path.append(str(Path(__file__).parent))
from faulty import ALONE, PAIRS, case

RELEASE = version("executorch").partition("+")[0]
SEEN = [name for name, fault in knowledge().faults.items() if RELEASE in fault.seen]
pytestmark = pytest.mark.every_release


def programs(is_faulty):
    """Models with the very same settings share a program, which costs far less."""
    groups = defaultdict(list)
    for name in SEEN:
        settings = case(name, is_faulty)[1]
        groups[name if settings is ALONE else id(settings)].append(name)
    return [pytest.param(names, id=names[0]) for names in groups.values()]


def check(tiny, names, is_faulty, **more):
    functions = ", ".join(f"case({name!r}, {is_faulty})[0]" for name in names)
    return tiny(functions, case(names[0], is_faulty)[1], **more)


def named(faults):
    return {name for fault in faults for name in re.findall(r"known fault ([\w-]+)", fault.reason or "")}


def test_each_entry_has_its_models_and_a_measured_release():
    assert PAIRS.keys() == knowledge().faults.keys()
    for fault in knowledge().faults.values():
        assert fault.seen
        assert set(fault.seen) <= set(knowledge().measured)


@pytest.mark.parametrize("names", programs(True))
def test_a_known_fault_fails(tiny, names):
    result = check(tiny, names, True)
    assert (result.status, result.error) == ("fail", None)
    assert named(result.numerics.faults) >= set(names)
    assert all(fault.file and fault.advice for fault in result.numerics.faults if named([fault]))


@pytest.mark.parametrize("names", programs(False))
def test_a_near_miss_passes(tiny, names):
    result = check(tiny, names, False)
    assert (result.status, result.numerics.faults, result.numerics.warnings) == ("pass", [], [])


@pytest.mark.parametrize("name", SEEN)
def test_the_runtime_bears_an_entry_out(tiny, registering, name):
    faulty, near = (check(tiny, [name], is_faulty, setup=registering) for is_faulty in (True, False))
    aborts = knowledge().faults[name].effect == "aborts"
    assert faulty.numerics.status == ("failed" if aborts else "mismatch")
    assert (near.status, near.numerics.evidence) == ("pass", "ran")


@pytest.mark.skipif(RELEASE in knowledge().measured, reason="this release was measured")
def test_on_an_unmeasured_release_it_warns_and_names_the_release(tiny):
    result = check(tiny, ["depthwise-padded"], True)
    (warning,) = result.numerics.warnings
    assert result.status == "pass"
    assert named([warning]) == {"depthwise-padded"}
    assert "1.4.1" in warning.title
    assert RELEASE in warning.title


def test_a_runtime_without_a_driver_says_how_to_get_one(tiny, registering, tmp_path):
    hiding = f"import os\nos.environ['VK_DRIVER_FILES'] = {str(tmp_path / 'none.json')!r}\n"
    result = check(tiny, ["logical-not"], False, setup=hiding + registering)
    assert (result.status, result.numerics.status, result.numerics.evidence) == ("pass", "partial", "graph")
    assert "mesa-vulkan-drivers" in result.numerics.reason
