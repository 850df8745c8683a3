import json

import msgspec
import pytest
from tests.policy.builders import fact, judged, left

from lowercheck.compare.saved import MAX_BRACKETS, MAX_BYTES, MAX_DEPTH, read_report
from lowercheck.errors import LowercheckError
from lowercheck.results import Report

REPORT = Report(results=[judged(fact(left(code='x["\\\\' + "[{" * 40), left(role="knock-on", cause=0)))])
GOOD = msgspec.json.encode(REPORT)


@pytest.fixture
def read(tmp_path):
    def save_and_read(content):
        (tmp_path / "r.json").write_bytes(content)
        return read_report(tmp_path / "r.json")

    return save_and_read


def with_result(**fields):
    return json.dumps({"schema": 1, "results": [{"model": "m", "target": "t", **fields}]}).encode()


@pytest.mark.parametrize("content", [GOOD, b"\xef\xbb\xbf" + GOOD + b"\r\n", b'{"later": [1],' + GOOD[1:]])
def test_reads_what_was_saved(read, content):
    assert read(content) == REPORT


def test_ids_are_indexes_whatever_the_file_says(read):
    (result,) = read(with_result(leftovers=[{"op": "a", "id": 7}, {"op": "b"}])).results
    assert [leftover.id for leftover in result.leftovers] == [0, 1]


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (b"", "does not hold results"),
        (b"{}", "missing required field `schema`"),
        (GOOD[:-9], "truncated"),
        (GOOD.replace(b"vulkan", b"\xff"), "(?i:utf-8)"),
        (GOOD.decode().encode("utf-16"), "UTF-16"),
        (b'{"schema": 2, "results": {}}', "their schema is 2"),
        (b'{"schema": 1, "results": [], "shard": {"index": 3, "count": 2, "plan": ""}}', "no shard 3/2"),
        (msgspec.json.encode(Report(results=REPORT.results * 2)), "listed 2 times"),
        (with_result(status="green"), "status"),
        (with_result(status="pass", leftovers=[{"op": "a"}]), "marked as passed"),
        (with_result(leftovers=[{"op": "a", "cause": 1}]), "refers to leftover 1"),
        (with_result(steps=[{"leftover": 0}]), "refers to leftover 0"),
        (with_result(leftovers=[{"op": "a", "cause": -1}]), "negative"),
        (with_result(pte_bytes=10**400), "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(read, content, error):
    with pytest.raises(LowercheckError, match=rf"r\.json.*{error}"):
        read(content)


def test_the_limit_on_nesting_is_exact(read):
    def nested(depth):
        return b'{"x":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"," + GOOD[1:]

    assert read(nested(MAX_DEPTH)) == REPORT
    with pytest.raises(LowercheckError, match="nested deeper"):
        read(nested(MAX_DEPTH + 1))


def test_the_limits_on_size(read):
    with pytest.raises(LowercheckError, match="64 MiB"):
        read(GOOD + b" " * MAX_BYTES)
    with pytest.raises(LowercheckError, match="brackets"):
        read(with_result(steps=[]).replace(b"[]", b"[" + b"{}," * (MAX_BRACKETS // 2) + b"{}]"))


def test_a_missing_file(tmp_path):
    with pytest.raises(LowercheckError, match=r"cannot read .*No such file"):
        read_report(tmp_path / "r.json")
