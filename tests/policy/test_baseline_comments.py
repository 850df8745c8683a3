import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.policy.builders import ADD, SORT, TOPK, seeded
from tests.policy.test_baseline import BASELINE, TEXT

from lowercheck.policy.baseline import Baseline, PairRecord, read_baseline
from lowercheck.policy.baseline_writing import write_baseline

TYPED = """\
# Ask the vision team first.
version: 1
pairs:
  # ships in the café app
  b/vulkan:   # the big one
    leftovers:
    # no shader yet
    - op: aten.topk.default  # see #12
      module: "é #0"
      count: 1 # once a frame
    - {op: aten.sort.default, count: 2}  # goes soon
    partitions: 2
    # it was 3
  a/vulkan: {partitions: 1}  # small
# the end
"""
UPDATED = """\
# Ask the vision team first.
version: 1
pairs:

  a/vulkan:  # small
    partitions: 1

  # ships in the café app
  b/vulkan:  # the big one
    partitions: 4
        # it was 3
    leftovers:
      - {op: aten.add.Tensor, count: 1}
      # no shader yet
      # see #12
      - {op: aten.topk.default, module: "é #0", count: 3}  # once a frame

# the end
# No longer listed: b/vulkan aten.sort.default
# goes soon
"""


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_comments_stay_with_their_lines(tmp_path, encoding, newline):
    path = tmp_path / "b.yaml"
    path.write_text(TYPED, encoding, newline=newline)
    record = PairRecord(partitions=4, calls={(TOPK, "é #0"): 3, (ADD, ""): 1})
    baseline = Baseline(pairs=read_baseline(path).pairs | {"b/vulkan": record})
    for _ in range(2):
        write_baseline(path, baseline)
        assert path.read_text("utf-8") == UPDATED


@seeded
@given(
    places=st.lists(st.tuples(st.integers(0, TEXT.count("\n")), st.none() | st.integers(0, 9)), max_size=6),
    pairs=st.sampled_from([BASELINE.pairs, {}, {"b/vulkan": PairRecord(calls={(SORT, ""): 1})}]),
)
def test_no_comment_is_lost_or_doubled(tmp_path_factory, places, pairs):
    lines = TEXT.split("\n")
    for number, (line, indent) in enumerate(places):
        lines[line] += f" # <{number}>" if indent is None else f"\n{' ' * indent}# <{number}>"
    path = tmp_path_factory.getbasetemp() / "commented.yaml"
    path.write_text("\n".join(lines))
    write_baseline(path, Baseline(pairs=pairs))
    assert read_baseline(path).pairs == pairs
    assert [path.read_text().count(f"<{number}>") for number in range(len(places))] == [1] * len(places)
