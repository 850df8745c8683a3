"""The result document as text."""

import msgspec

from lowercheck.results import Report


def render_json(report: Report) -> str:
    text = msgspec.json.format(msgspec.json.encode(report), indent=2).decode()
    # The same JSON, spelt so that GitHub's runner finds no `##[command]` in a log.
    return text.replace("##[", "##\\u005b") + "\n"
