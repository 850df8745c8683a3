"""The config's JSON Schema. `python -m lowercheck.config.schema` rewrites the copy that is shipped."""

import json
from pathlib import Path

from lowercheck.config.document import CONFIG
from lowercheck.config.settings import SETTINGS

SHIPPED = Path(__file__).with_suffix(".json")


def schema_text() -> str:
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "lowercheck.yaml",
        **CONFIG.schema,
        "definitions": {name: form.schema for name, form in SETTINGS.items()},
    }
    return json.dumps(schema, indent=1) + "\n"


if __name__ == "__main__":
    SHIPPED.write_text(schema_text(), encoding="utf-8", newline="\n")
