import os

from lowercheck.cache import digests


def test_a_digest_is_remembered_only_for_a_file_that_is_settled_and_untouched(tmp_path, monkeypatch):
    file = tmp_path / "weights"
    file.write_text("1")
    first = digests.digest_of(str(file), before := file.stat())
    assert str(file) not in digests.known
    monkeypatch.setattr(digests, "_SETTLED_NS", -(10**9))
    assert digests.digest_of(str(file), before) == first == digests.known[str(file)][1]
    while file.stat().st_ctime_ns == before.st_ctime_ns:
        file.write_text("2")
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert digests.digest_of(str(file), file.stat()) != first


def test_what_a_worker_has_hashed_is_not_hashed_again(repo, function, monkeypatch):
    hashed, stock = [], digests.file_digest
    monkeypatch.setattr(digests, "file_digest", lambda path: hashed.append(path) or stock(path))
    function("x.tanh()")
    assert len(hashed) < len(repo.engine.touched) / 10
