import os

from hypothesis import given, settings
from hypothesis import strategies as st

from lowercheck.cache.digests import digest
from lowercheck.cache.store import Store


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 70), st.binary(max_size=3))
def test_a_damaged_file_is_absent_or_unchanged(tmp_path_factory, position, noise):
    store = Store(tmp_path_factory.mktemp("store"))
    store.write("pairs/a", {"status": "fail"})
    file = store.folder / "pairs/a.json"
    content = file.read_bytes()
    file.write_bytes(content[:position] + noise + content[position + 1 :])
    assert store.read("pairs/a", dict[str, str]) in (None, {"status": "fail"})


def test_pruning_keeps_what_was_used_last_and_what_is_not_ours(tmp_path):
    store = Store(tmp_path)
    names = [f"pairs/{digest(bytes([number]))}" for number in range(4)]
    for age, name in enumerate(names):
        store.write(name, "x" * 1000)
        os.utime(tmp_path / f"{name}.json", (age, age))
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/training.log").write_text("theirs")
    os.utime(tmp_path / "logs/training.log", (0, 0))
    (draft := tmp_path / "pairs/.lowercheck-0123.tmp").touch()
    os.utime(draft, (0, 0))
    store.read(names[0], str)
    store.prune(limit=2500)
    assert [store.read(name, str) is not None for name in names] == [True, False, False, True]
    assert (tmp_path / "logs/training.log").exists()
    assert not draft.exists()
