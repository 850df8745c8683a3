"""The manual's config examples load, and the manual names every key."""

import json
import re
import textwrap
from pathlib import Path

import jsonschema
import pytest
import yaml

from lowercheck.config.load import load_plan
from lowercheck.config.schema import SHIPPED

ROOT = Path(__file__).parents[1]
SCHEMA = json.loads(SHIPPED.read_text(encoding="utf-8"))
MODEL_KEYS = set(SCHEMA["properties"]["models"]["additionalProperties"]["properties"])
OTHER_FILES = {
    "jobs",
    "steps",
    "repos",
    "pairs",
    "uses",
    "permissions",
    "with",
    "gather-negative-dimension",
}  # workflows, hooks, baselines, Vulkan's known faults


def examples():
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]:
        text = page.read_text(encoding="utf-8")
        for block in re.finditer(r"(?ms)^ *```ya?ml\n(.*?)^ *```", text):
            code = textwrap.dedent(block[1])
            content = yaml.safe_load(code)
            if isinstance(content, dict) and not OTHER_FILES & set(content):
                line = text.count("\n", 0, block.start()) + 1
                yield pytest.param(code, id=f"{page.name}:{line}")


def completed(code):
    """An example may show only some keys, of the top level or of a model."""
    content = yaml.safe_load(code)
    if "models" in content:
        return code
    source = {} if {"factory", "class", "file"} & set(content) else {"factory": "some:model"}
    targets = content.get("targets", list(content.get("variants") or content.get("per_target") or ["vulkan"]))
    if set(content) <= MODEL_KEYS:
        return yaml.safe_dump({"models": {"m": source | {"targets": targets} | content}})
    return yaml.safe_dump(content | {"targets": targets, "models": {"m": source}})


@pytest.mark.parametrize("code", list(examples()))
def test_example_loads_and_fits_the_schema(code, tmp_path):
    for name in re.findall(r"\w[\w./-]*\.(?:py|j2|ini)\b|(?<=python_path: \[)[\w/]+", code):
        file = tmp_path / name
        (file.parent if file.suffix else file).mkdir(parents=True, exist_ok=True)
        file.touch()
    config = tmp_path / "lowercheck.yaml"
    config.write_text(completed(code), encoding="utf-8")
    assert load_plan(config).pairs
    jsonschema.validate(yaml.safe_load(completed(code)), SCHEMA)


def keys(schema):
    if isinstance(schema, dict):
        yield from schema.get("properties", ())
        schema = list(schema.values())
    if isinstance(schema, list):
        for part in schema:
            yield from keys(part)


def test_every_key_is_documented():
    pages = ("config.md", "models.md", "targets.md")
    manual = "".join((ROOT / "docs" / page).read_text(encoding="utf-8") for page in pages)
    assert {key for key in keys(SCHEMA) if not re.search(rf"[`.]{key}`", manual)} == set()


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []
