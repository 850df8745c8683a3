from hypothesis import given, settings
from hypothesis import strategies as st

from lowercheck.policy.programs import counterparts, name_programs
from lowercheck.results import Program, Result


def named(programs):
    results = [
        Result(model="", target="", program=Program(backends=[one], file=file)) for file, one in programs
    ]
    name_programs("m", results)
    return {one.target: one.program.file for one in results}


BACKEND = st.sampled_from(["vulkan", "xnnpack"])
PROGRAMS = st.dictionaries(
    st.sampled_from(["a.pte", "b.pte", "x/a.pte", "x/A.pte", "2.pte"]), BACKEND, min_size=1
)


@settings(derandomize=True, deadline=None)
@given(PROGRAMS, PROGRAMS)
def test_a_program_is_followed_by_its_file(before, now):
    old, new = named(before.items()), named(now.items())
    assert len({name.lower() for name in old}) == len(before)
    found = counterparts(old, new)
    assert len(set(found.values())) == len(found)
    assert all(new[found[name]] == file for name, file in old.items() if file in now)
