from lowercheck.cache.environment import Installation
from lowercheck.jobs import Project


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
