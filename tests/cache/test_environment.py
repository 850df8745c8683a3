import pytest

from lowercheck.cache.environment import Installation, check_releases
from lowercheck.errors import SetupError
from lowercheck.jobs import Project


@pytest.mark.every_release
def test_the_installed_releases_are_supported():
    assert check_releases(Installation().versions()) == []


@pytest.mark.parametrize(
    ("versions", "message"),
    [
        ({"torch": "2.15.0"}, "ExecuTorch is not installed"),
        ({"executorch": "1.5.1"}, "torch is not installed"),
        ({"executorch": "0.7.0", "torch": "2.8.0"}, "too old: lowercheck needs 1.4"),
        ({"executorch": "1.5.1", "torch": "2.15.0+cpu"}, r"pip install 'torch==2.14.\*'"),
    ],
)
def test_a_release_that_cannot_work_gets_one_message(versions, message):
    with pytest.raises(SetupError, match=message):
        check_releases(versions)


def test_the_stamp_follows_a_rebuild_of_the_same_version_and_not_its_installer(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (info := tmp_path / "executorch-1.6.0.dist-info").mkdir()

    def stamp(*lines):
        (info / "RECORD").write_text("\n".join(lines))
        return Installation().stamp(Project(folder="/repo", root="/repo", python_path=()))

    flatc = "executorch/data/bin/flatc,sha256={},9"
    extras = ("../../../bin/flatc,sha256=c,9", "executorch/data/bin/__pycache__/a.pyc,,")
    assert stamp(flatc.format("a"), *extras) == stamp(flatc.format("a")) != stamp(flatc.format("b"))
    before = stamp()
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    assert stamp() != before


def test_a_newer_release_runs_with_a_note():
    assert "not been tested" in check_releases({"executorch": "1.10.0", "torch": "2.19.0"})[0]
