"""`--watch` misses no save, and rests when nobody saves."""

import pytest

from lowercheck.cache.dependencies import UNKNOWABLE
from lowercheck.cache.digests import digest
from lowercheck.cli.watch import Watched


@pytest.fixture
def watched(tmp_path):
    (tmp_path / "lowercheck.yaml").touch()
    return Watched(tmp_path / "lowercheck.yaml")


def check(watched, touched, meanwhile=lambda: None):
    watched.begin()
    meanwhile()
    return watched.end(touched)


def test_a_file_stays_watched_after_a_check_that_was_cut_short(watched, tmp_path):
    (tmp_path / "helper.py").write_text("one")
    check(watched, {"file:helper.py": digest(b"one")})
    (tmp_path / "helper.py").write_text("two")
    check(watched, {})
    assert not watched.changed()
    (tmp_path / "helper.py").write_text("three")
    assert watched.changed() == ["file:helper.py"]


def test_source_that_is_saved_during_every_check_is_checked_again_every_time(watched, tmp_path):
    check(watched, {"file:model.py": UNKNOWABLE})
    for text in "abcde":
        # One model reads it before the save, and the last one after.
        touched = {"file:model.py": digest(text.encode())}
        check(watched, touched, lambda text=text: (tmp_path / "model.py").write_text(text))
        assert watched.changed() == ["file:model.py"]


def test_a_file_that_the_model_rewrites_does_not_keep_it_busy(watched, tmp_path):
    counter, checks = tmp_path / "runs", []
    counter.write_text("")
    while len(checks) < 10 and (not checks or watched.changed()):
        touched = {"file:runs": digest(counter.read_bytes()), "file:/proc/uptime": "then"}
        checks.append(check(watched, touched, lambda: counter.write_text(counter.read_text() + "|")))
    assert checks == [[], [], ["runs"]]
    counter.write_text("")
    assert watched.changed() == ["file:runs"]
