"""Writing values as YAML that the config's reader takes for the same values."""

import re
import sys
from typing import Any

import yaml


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_text(self, text: str) -> yaml.Node:
        # The config's reader takes more for a number than PyYAML does, such as 1e-3.
        style = "'" if re.fullmatch(r"[-+.\d][-+.\deE_]*", text) else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def dumped(value: object, **options: Any) -> str:
    """With no anchor, no folded line, and the keys in their order."""
    text: str = yaml.dump(value, Dumper=_Dumper, sort_keys=False, width=sys.maxsize, **options)
    return text.removesuffix("...\n").strip()


def inline(value: object) -> str:
    """On one line."""
    return dumped(value, default_flow_style=not isinstance(value, str), allow_unicode=True)
