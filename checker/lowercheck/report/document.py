"""A result document as text."""

import msgspec


def render_json(document: object) -> str:
    text = msgspec.json.format(msgspec.json.encode(document), indent=2).decode()
    # The same JSON, spelt so that GitHub's runner finds no `##[command]` in a log.
    return text.replace("##[", "##\\u005b") + "\n"
