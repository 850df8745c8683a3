import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from lowercheck.config import yaml_file
from lowercheck.config.yaml_file import MAX_BYTES, read_yaml
from lowercheck.errors import ConfigError


@pytest.fixture(params=["default parser", "without libyaml"])
def read(request, tmp_path, monkeypatch):
    if request.param == "without libyaml":
        monkeypatch.setattr(yaml_file, "_LOADER", yaml.SafeLoader)

    def read(content):
        path = tmp_path / "file.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_yaml(path)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_values_keep_their_lines_however_the_file_was_saved(read, encoding, newline):
    root = read("# note\na:\n  - café\n\n  - 2\n".replace("\n", newline).encode(encoding))
    assert root.plain() == {"a": ["café", 2]}
    assert [node.line for node in (root.value["a"], *root.value["a"].value)] == [2, 3, 5]


def test_scalars_mean_what_they_appear_to(read):
    values = read("[1e-3, 010, 1:30, 1_000, 0x10, 2024-01-02, '7', yes, Off, ~, !!str 5]").plain()
    assert values == [0.001, 10, "1:30", 1000, 16, "2024-01-02", "7", True, False, None, "5"]


def test_keys_are_text(read):
    assert read("on: 1\n2: 2\nnull: 3").plain() == {"on": 1, "2": 2, "null": 3}


def test_own_keys_beat_merged_ones_and_earlier_merges_beat_later_ones(read):
    root = read("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}")
    assert root.plain()["c"] == {"x": 3, "y": 1, "z": 2}


@pytest.mark.parametrize("content", ["", "# nothing\n", "---\n"])
def test_an_empty_file_is_none(read, content):
    assert read(content).value is None


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))
ALIAS_TOWER = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40))
REFUSED = {
    "duplicate": ("a: 1\nb: 2\na: 3", ":3: duplicate key 'a'; it is also on line 1"),
    "tab": ("a:\n\tb: 1", ":2: invalid YAML.*not tabs"),
    "fence": ("```yaml\na: 1\n```", ":1: .*remove the ```"),
    "no-break space": ("a:\n  b:\xa01\n  c: 2", "line 2 has a no-break space"),
    "unclosed": ("a: [1,\nb: 2\n", "invalid YAML.*from line 1"),
    "glob": ("a: [*.sort]", ":1: .*in quotes"),
    "no anchor": ("a: *head", ":1: .*in quotes"),
    "cycle": ("a: &a [*a]", "names no anchor"),
    "escape": ('a: "models\\small.py"', ":1: .*forward slashes"),
    "conflict": ("a: 1\n<<<<<<< HEAD\nb: 1\n=======\nb: 2\n>>>>>>> other\n", "merge conflict"),
    "documents": ("a: 1\n---\nb: 2", ":3: a second YAML document"),
    "tag": ("a: !!python/name:len", "tags"),
    "list key": ("[a]: 1", "a key must be a name"),
    "merge": ("<<: 1", "merges a mapping"),
    "latin-1": ("a: 1\nb: café au lait\n".encode("latin-1"), ":2: .*UTF-8"),
    "size": ("#" * (MAX_BYTES + 1), "limit of 1,000,000 bytes"),
    "depth": ("[" * 100_000, "limit of 32 levels"),
    "depth by alias": (ALIAS_TOWER, "limit of 32 levels"),
    "expansion": (BOMB, "limit of 100,000 values"),
    "expanded text": (f"a: &a {'x' * 50_000}\nb: [{'*a, ' * 300}]", "limit of 100,000 values"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_refused(read, content, message):
    with pytest.raises(ConfigError, match=message):
        read(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"cannot read .*gone\.yaml"):
        read_yaml(tmp_path / "gone.yaml")


TEXT = st.text(st.characters(max_codepoint=0xD7FF), max_size=8)
DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT.filter("<<".__ne__), inner, max_size=3),
    max_leaves=12,
)


@settings(derandomize=True, deadline=None, database=None)
@given(DATA)
def test_json_reads_back(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "data.yaml"
    path.write_text(json.dumps(data))
    assert read_yaml(path).plain() == data
