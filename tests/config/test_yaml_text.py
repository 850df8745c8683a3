from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

from lowercheck.config.yaml_file import parse_yaml
from lowercheck.config.yaml_text import dumped

TEXT = st.text("01e.-+_x: #*aNno", max_size=6)
VALUES = st.recursive(
    TEXT | st.booleans() | st.none() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(VALUES, st.booleans())
@example("1e-3", True)
def test_what_is_written_reads_back_the_same(value, inline):
    text = dumped({"key": value}, default_flow_style=inline)
    assert parse_yaml(Path("lowercheck.yaml"), text.encode()).plain() == {"key": value}
