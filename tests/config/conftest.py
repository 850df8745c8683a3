import textwrap

import pytest

from lowercheck.config.load import load_plan
from lowercheck.errors import ConfigError


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads a config from a folder that also has models.py and nets/small.py."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nets").mkdir()
    (tmp_path / "nets" / "small.py").touch()
    (tmp_path / "models.py").touch()

    def load(content):
        path = tmp_path / "lowercheck.yaml"
        path.write_bytes(
            content if isinstance(content, bytes) else textwrap.dedent(content).lstrip().encode()
        )
        return load_plan(path)

    return load


@pytest.fixture
def refusal(load):
    """The message for a config that must not load, after the file's name."""

    def refusal(content):
        with pytest.raises(ConfigError) as caught:
            load(content)
        assert str(caught.value).startswith("lowercheck.yaml:")
        return str(caught.value).removeprefix("lowercheck.yaml:")

    return refusal
