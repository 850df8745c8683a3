import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.compare.conftest import new_repo  # noqa: F401
from tests.policy.builders import ADD, SORT, TOPK, seeded

from lowercheck.errors import ConfigError
from lowercheck.policy.baseline import MAX_BYTES, Baseline, PairRecord, read_baseline
from lowercheck.policy.baseline_writing import write_baseline

BASELINE = Baseline(
    pairs={
        "b/vulkan": PairRecord(partitions=2, calls={(TOPK, "0"): 1, (SORT, ""): 2}),
        "a/vulkan": PairRecord(partitions=1),
    }
)
TEXT = """\
# What lowercheck accepts. Commit this file; `lowercheck accept` updates it.
version: 1
pairs:

  a/vulkan:
    partitions: 1

  b/vulkan:
    partitions: 2
    leftovers:
      - {op: aten.sort.default, count: 2}
      - {op: aten.topk.default, module: "0", count: 1}
"""

names = st.text(max_size=8) | st.sampled_from(["null", "No", "1.10", "*", "a: b", " x", "a, b", "~", "a #b"])
calls = st.dictionaries(st.tuples(names, names), st.integers(1, 9), max_size=3)
records = st.builds(PairRecord, partitions=st.none() | st.integers(0, 9), calls=calls)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("baseline") / "b.yaml"


def test_is_sorted_with_a_line_an_entry(tmp_path):
    path = tmp_path / "b.yaml"
    write_baseline(path, BASELINE)
    assert path.read_text() == TEXT


@seeded
@given(pairs=st.dictionaries(names.map("{}/vulkan".format), records, max_size=3))
def test_any_names_come_back(path, pairs):
    write_baseline(path, Baseline(pairs=pairs))
    assert read_baseline(path).pairs == pairs
    assert "No longer listed" not in path.read_text(), "part of an earlier name was taken for a comment"


@pytest.mark.parametrize("text", ["\ufeff" + TEXT, TEXT.replace("\n", "\r\n"), TEXT.replace('"0"', "0")])
def test_reads_what_editors_make_of_it(path, text):
    path.write_bytes(text.encode())
    assert read_baseline(path) == BASELINE


def test_a_missing_or_empty_file_accepts_nothing(tmp_path):
    assert read_baseline(tmp_path / "b.yaml") == Baseline()
    (tmp_path / "b.yaml").touch()
    assert read_baseline(tmp_path / "b.yaml") == Baseline()


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("version: 1", "version: 2\nfuture: 1", ":2: .*upgrade lowercheck"),
        ("version: 1", "", "needs 'version'"),
        ("count: 2", "count: -2", ":11: count takes a whole number"),
        (", count: 2", "", ":11: .*needs 'count'"),
        ("leftovers", "leftover", ":10: .*did you mean 'leftovers'"),
        ("a/vulkan", "b/vulkan", ":8: duplicate key"),
        ('topk.default, module: "0"', "sort.default", ":12: .*listed twice"),
        ("    partitions: 1", "<<<<<<< HEAD\n    partitions: 1\n=======\n>>>>>>> other", "merge conflict"),
        pytest.param("pairs:", "#" * MAX_BYTES, "limit of 8,000,000 bytes", id="too large"),
    ],
)
def test_a_damaged_file_is_an_error(path, old, new, error):
    path.write_text(TEXT.replace(old, new))
    with pytest.raises(ConfigError, match=error):
        read_baseline(path)


def test_git_merges_changes_to_neighbouring_pairs(new_repo):  # noqa: F811
    repo = new_repo("repo")

    def commit(**changed):
        pairs = BASELINE.pairs | {f"{model}/vulkan": record for model, record in changed.items()}
        write_baseline(repo.root / "b.yaml", Baseline(pairs=pairs))
        repo.commit()

    a, b = PairRecord(partitions=2, calls={(ADD, ""): 1}), PairRecord(partitions=1)
    commit()
    repo.git("branch", "other")
    commit(a=a)
    repo.git("checkout", "other")
    commit(b=b)
    repo.git("merge", "main", "--no-edit")
    assert read_baseline(repo.root / "b.yaml").pairs == {"a/vulkan": a, "b/vulkan": b}
