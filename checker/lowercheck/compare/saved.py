"""Reading saved results, which a stranger may have written."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec

from lowercheck.compare.effects import trend_of
from lowercheck.errors import LowercheckError
from lowercheck.policy.findings import status_of
from lowercheck.policy.phrases import pair_name
from lowercheck.results import SCHEMA, Report, Result

MAX_BYTES = 64 << 20
MAX_DEPTH = 32
MAX_BRACKETS = 4_000_000  # `{}` takes two bytes on disk and a hundred times that in memory
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


class _Header(msgspec.Struct):
    schema: int
    results: msgspec.Raw


def read_report(path: Path) -> Report:
    try:
        with path.open("rb") as file:
            return _decode(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise LowercheckError(f"cannot read {path}: {error.strerror}") from error
    except msgspec.DecodeError as error:
        raise LowercheckError(f"{path} does not hold results saved with `--format json`: {error}") from error
    except ValueError as error:
        raise LowercheckError(f"cannot use the results in {path}: {error}") from error


def _decode(content: bytes) -> Report:
    _check_limits(content)
    content = content.removeprefix(codecs.BOM_UTF8)
    schema = msgspec.json.decode(content, type=_Header).schema
    if schema != SCHEMA:
        raise ValueError(f"their schema is {schema}, and this version of lowercheck reads schema {SCHEMA}")
    report = msgspec.json.decode(content, type=Report)
    if problem := next(_contradictions(report), None):
        raise ValueError(problem)
    for result in report.results:
        for index, leftover in enumerate(result.leftovers):
            leftover.id = index
    for change in report.comparison.changes if report.comparison else ():
        change.trend = trend_of(change)  # older results have none
    return report


def _check_limits(content: bytes) -> None:
    """Before decoding, so that a file past a limit costs little time or memory."""
    if len(content) > MAX_BYTES:
        raise ValueError(f"the file is larger than the limit of {MAX_BYTES >> 20} MiB")
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError("the file is UTF-16, not UTF-8; save it with `--output` instead of a redirection")
    marks = content.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    if len(marks) - marks.count(b'"') > MAX_BRACKETS:
        raise ValueError(f"the file has more than the limit of {MAX_BRACKETS:,} brackets")
    brackets = re.sub(rb'(?:"[^"]*+"?)++', b"", marks).translate(bytes.maketrans(b"{}", b"[]"))
    depth = 0
    for bracket in brackets:
        depth += 1 if bracket == ord("[") else -1
        if depth > MAX_DEPTH:
            raise ValueError(f"the file is nested deeper than the limit of {MAX_DEPTH} levels")


def _contradictions(report: Report) -> Iterator[str]:
    """What the types allow and no run writes. The renderers rely on there being none."""
    if not _integers_in_range(report):
        yield "a count or a size is negative, or too large to be real"
    if report.shard and not 1 <= report.shard.index <= report.shard.count:
        yield f"there is no shard {report.shard.index}/{report.shard.count}"
    for name, times in Counter(map(pair_name, report.results)).items():
        if times > 1:
            yield f"{name!r} is listed {times} times"
    for result in report.results:
        for problem in _contradictions_in(result):
            yield f"{pair_name(result)!r} {problem}"


def _contradictions_in(result: Result) -> Iterator[str]:
    references = [one.cause for one in result.leftovers] + [step.leftover for step in result.steps]
    for index in references:
        if index is not None and index >= len(result.leftovers):
            yield f"refers to leftover {index}, which it does not have"
    if result.status == "pass" and status_of(result) != "pass":
        yield "is marked as passed, but has a finding that fails it"


def _integers_in_range(value: object) -> bool:
    if isinstance(value, int):
        return 0 <= value < 2**63
    if isinstance(value, msgspec.Struct):
        return all(map(_integers_in_range, msgspec.structs.astuple(value)))
    if isinstance(value, dict):
        return all(map(_integers_in_range, value.values()))
    return not isinstance(value, list) or all(map(_integers_in_range, value))
