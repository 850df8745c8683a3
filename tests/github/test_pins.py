import pytest

from lowercheck.github.pins import find_pins

RELEASES = ["1.4.1", "1.5.0", "1.5.1+cpu", "1.7.0"]
EXACT, SERIES = ["1.5.1+cpu"], ["1.5.0", "1.5.1+cpu"]


def admitted(folder):
    return [release for release in RELEASES if all(pin.admits(release) for pin in find_pins(folder))]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("requirements.txt", "torch\nExecuTorch[ethos-u] == 1.5.1+cpu ; os_name == 'posix'  # ours", EXACT),
        ("requirements.txt", "executorch==1.5.1 \\\n  --hash=sha256:00", EXACT),
        ("requirements.txt", "# executorch==1.4.1\noptimum-executorch==0.1\nexecutorch\nx==1", RELEASES),
        ("requirements/export.txt", "executorch>=1.5,<1.6", SERIES),
        ("dev-requirements.in", "executorch~=1.5.0", SERIES),
        ("pyproject.toml", 'dependencies = ["executorch (>=1.5.0, <1.6.0)", "x>2"]', SERIES),
        ("pyproject.toml", 'a = ["executorch==1.4.1"]\nb = ["executorch==1.7.*"]', ["1.4.1", "1.7.0"]),
        ("pyproject.toml", '[tool.poetry.dependencies]\nexecutorch = "^1.5"', [*SERIES, "1.7.0"]),
        ("pyproject.toml", 'executorch = { extras = ["ethos-u"], version = "~1.5" }', SERIES),
        ("pyproject.toml", 'executorch = "1.5.1 || 1.4.1"', ["1.4.1", *EXACT]),
        ("pyproject.toml", 'executorch = { index = "cpu" }\nversion = "0.1"\nexecutorch = "*"', RELEASES),
        ("poetry.lock", '[[package]]\nname = "executorch"\nversion = "1.5.1"', EXACT),
        (
            "poetry.lock",
            '[package.dependencies]\nexecutorch = ">=1"\n\nname = "executorch"\nversion = "1.5.1"',
            EXACT,
        ),
        ("uv.lock", 'name = "executorch"\nversion = "1.5.1"\ndependencies = [{ name = "torch" }]', EXACT),
        ("Pipfile.lock", '{\n  "executorch": {\n    "hashes": [],\n    "version": "==1.5.1"\n  }\n}', EXACT),
        ("environment.yml", "dependencies:\n- conda-forge::executorch=1.5", SERIES),
        ("environment.yml", "dependencies:\n- executorch=1.5.1=py313_0", EXACT),
        ("environment.yaml", "dependencies:\n- pip:\n  - executorch==1.5.1", EXACT),
        ("conda-lock.yml", "- name: executorch\n  version: 1.5.1", EXACT),
        ("setup.py", "setup(install_requires=['executorch==1.5.1'])", EXACT),
    ],
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_what_a_file_asks_for(tmp_path, name, text, expected, encoding, newline):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text, encoding, newline=newline)
    assert admitted(tmp_path) == expected


def test_the_nearest_folder_inside_the_repository_decides(tmp_path):
    (tmp_path / "repo/.git").mkdir(parents=True)
    (folder := tmp_path / "repo/audio").mkdir()
    for place, release, expected in (
        (tmp_path, "1.7.0", RELEASES),
        (folder.parent, "1.4.1", ["1.4.1"]),
        (folder, "1.5.1", EXACT),
    ):
        (place / "requirements.txt").write_text(f"executorch=={release}")
        assert admitted(folder) == expected
