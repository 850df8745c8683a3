import json
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lowercheck.errors import SetupError
from lowercheck.masking import Secrets

TOKEN = "hf_Zx81QpLm29VbTr55KdWq"


@pytest.mark.parametrize(
    "name",
    ["HF_TOKEN", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "wandb_api_key", "DB_PWD", "npm_config__authToken"],
)
def test_a_variable_that_is_named_like_a_secret(name):
    assert Secrets({name: TOKEN}).mask(f"no {TOKEN}!") == "no ***!"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PWD", "/home/someone"),
        ("PATH", "/usr/local/bin"),
        ("TOKENIZERS_PARALLELISM", "disabled"),
        ("GIT_AUTHOR_NAME", "Somebody"),
        ("HF_TOKEN_PATH", "/run/hub/file"),
        ("USE_AUTH", "false"),
    ],
)
def test_other_values_stay(name, value):
    assert Secrets({name: value}).mask(value) == value


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("https://me:p@ss@host/a@b", "https://***@host/a@b"),
        ("s3://id:ab/cd+e@bucket/x", "s3://***@bucket/x"),
        ("'https://abc123@host'", "'https://***@host'"),
        (
            "url: /w.pt?v=2&X-Amz-Signature=abc&access_token=d (gone)",
            "url: /w.pt?v=2&X-Amz-Signature=***&access_token=*** (gone)",
        ),
        ("https://host:8080/model@main?download=1", None),
        ("f(key=1) if a&b else c", None),
    ],
)
def test_credentials_in_a_url(text, masked):
    assert Secrets({}).mask(text) == (masked or text)


def test_a_secret_that_was_cut_or_taken_from_a_url():
    secrets = Secrets({"HF_TOKEN": f"{TOKEN}\n", "DATABASE_URL": "postgres://app:hunter%232@db/x"})
    assert secrets.mask(f"{TOKEN[:15]} [cut] hunter#2") == "*** [cut] ***"


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(st.characters(codec="utf-8"), max_size=20))
def test_no_usual_spelling_survives(middle):
    secret = f"Qq7{middle}Zz9"
    for spelling in (secret, repr(secret), json.dumps(secret), quote(secret), repr(secret.encode())):
        assert "Qq7" not in Secrets({"API_KEY": secret}).mask(spelling)


def test_an_error_of_lowercheck_itself(monkeypatch):
    monkeypatch.setenv("HUB_TOKEN", TOKEN)
    assert str(SetupError(f"https://me:pw@index.invalid: {TOKEN}")) == "https://***@index.invalid: ***"


def test_nothing_that_a_run_stores_holds_a_secret(cold):
    cold.write(
        "lowercheck.yaml",
        "targets: vulkan\npasses: passes.py:fetch\nmodels: {m: {factory: 'model.py:build'}}",
    )
    cold.write(
        "passes.py",
        """
        import os
        def fetch(module):
            os.environ["LATE_KEY"] = late = "from_a_" + "dotenv_file"
            print(token := os.environ["HUB_TOKEN"], os.path.isdir("hub"))
            raise ValueError(f"https://me:hunter22@hub.invalid/{token} {late}")
        """,
    )
    run = cold.command("--output=out/report.json", env={"HUB_TOKEN": TOKEN})
    for kind in ("md", "html"):
        cold.command(f"--output=out/report.{kind}", env={"HUB_TOKEN": TOKEN})
        assert "hub.invalid" in (cold.path / f"out/report.{kind}").read_text()
    assert "https://***@hub.invalid/*** ***" in (cold.path / "out/report.json").read_text()
    stored = [*cold.path.glob("out/*"), *cold.path.glob(".lowercheck_cache/*/*")]
    assert {"logs", "facts", "out"} <= {file.parent.name for file in stored}
    text = run.stdout + run.stderr + "".join(file.read_text() for file in stored)
    assert not [secret for secret in (TOKEN, "hunter22", "dotenv_file") if secret in text]
