"""Real pip and uv in real environments. Empty wheels carry the metadata of the large packages."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from tests.github import wheels
from tests.github.repository import CONFIG, Repository
from tests.github.workflow import copy_action

from lowercheck.config.load import load_plan
from lowercheck.errors import SetupError
from lowercheck.github import install
from lowercheck.github.bootstrap import Installer, has_lowercheck
from lowercheck.worker.compat.releases import TORCH_FOR

needs_uv = pytest.mark.skipif(not shutil.which("uv"), reason="uv is not installed")
VELA = 'ethos-u-vela; extra == "ethos-u"'
CONVERTER = 'ai_ml_sdk_model_converter; extra == "vgf"'


@pytest.fixture(scope="module")
def index(wheelhouse):
    for version in ("2.13.0", "2.13.0+cpu", "2.14.1", "2.15.0", "2.16.0"):
        wheels.add(wheelhouse, "torch", version)
    wheels.add(wheelhouse, "executorch", "1.4.1", [VELA])
    wheels.add(wheelhouse, "executorch", "1.5.1", [VELA])
    wheels.add(wheelhouse, "executorch", "1.6.0", [VELA, "torch==2.15.0"])
    wheels.add(wheelhouse, "executorch", "1.7.0", [VELA, CONVERTER, "torch==2.16.0"])
    wheels.add(wheelhouse, "ai-ml-sdk-model-converter", "0.11")
    wheels.add(wheelhouse, "ai-ml-emulation-layer-for-vulkan", "0.11")
    wheels.add(wheelhouse, "ethos-u-vela", "5.3")
    wheels.add(wheelhouse, "tosa-tools", "2026.11")
    return wheels.offline(wheelhouse)


@pytest.fixture(autouse=True)
def _offline(index, monkeypatch, tmp_path):
    for name, value in index.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return copy_action(tmp_path_factory.mktemp("action"))


def plan_for(target, folder="."):
    path = Path(folder, "lowercheck.yaml").absolute()
    path.write_text(CONFIG.replace("vulkan", target))
    (path.parent / "ranker.py").write_text("")
    return load_plan(path)


def environment_with(*packages, pip=False, name="job"):
    subprocess.run([sys.executable, "-m", "venv", *([] if pip else ["--without-pip"]), name], check=True)
    installer = Installer(str(Path(name, "bin/python").absolute()), Path.cwd())
    if packages:
        installer.add(*packages)
    return describe(installer.python)


def describe(python):
    """As a Python that Arm's tools support, whichever runs the tests."""
    return install.find_environment(python, plan_for("vulkan"))._replace(python_version=[3, 13])


def large_packages(environment):
    return [environment.versions.get(name) for name in ("executorch", "torch", "ethos-u-vela")]


def installed(environment, source, target="vulkan", light=False):
    after = describe(install.install(environment, plan_for(target), source, Path.cwd(), light=light))
    assert has_lowercheck(after, source)
    return after


@pytest.mark.parametrize("pip", [True, pytest.param(False, marks=needs_uv)])
def test_the_jobs_own_releases_stay_although_newer_ones_exist(source, pip):
    before = environment_with("executorch==1.4.1", "torch==2.13.0+cpu", pip=pip)
    assert large_packages(installed(before, source, "ethos-u55")) == ["1.4.1", "2.13.0+cpu", "5.3"]


@needs_uv
@pytest.mark.parametrize(
    ("present", "target", "expected"),
    [
        (["torch==2.13.0+cpu"], "tosa-fp", ["1.4.1", "2.13.0+cpu", "5.3"]),
        (["executorch==1.5.1"], "vulkan", ["1.5.1", "2.14.1", None]),
        ([], "vulkan", ["1.7.0", "2.16.0", None]),
    ],
)
def test_what_is_added_suits_what_is_there(source, present, target, expected):
    assert large_packages(installed(environment_with(*present), source, target)) == expected


@needs_uv
def test_without_pytorchs_index_the_default_build_is_installed_with_a_warning(source, monkeypatch, capfd):
    Path("uv.toml").write_text("offline = true\n")  # so uv finds nothing, while pip has the wheels
    monkeypatch.setenv("UV_CONFIG_FILE", str(Path("uv.toml").absolute()))
    assert large_packages(installed(environment_with(pip=True), source)) == ["1.7.0", "2.16.0", None]
    assert "CPU build could not be installed" in capfd.readouterr().err


@needs_uv
def test_a_light_install_adds_nothing_large(source):
    assert large_packages(installed(environment_with(), source, "tosa-fp", light=True)) == [None] * 3


def test_an_environment_that_cannot_be_changed_gets_a_layer_over_it(source):
    before = environment_with("executorch==1.5.1", "torch==2.14.1", pip=True)
    after = installed(before._replace(read_only=True), source)
    assert large_packages(after) == ["1.5.1", "2.14.1", None]
    assert describe(before.python) == before


@needs_uv
@pytest.mark.parametrize(
    "packages", [["executorch==1.4.1", "torch==2.13.0"], ["executorch==1.5.1", "torch==2.14.1"]]
)
def test_installing_the_package_itself_moves_neither(source, packages):
    before = environment_with(*packages)
    Installer(before.python, Path.cwd()).add(source)
    assert large_packages(describe(before.python))[:2] == large_packages(before)[:2]


@pytest.mark.parametrize(("executorch", "torch"), TORCH_FOR.items())
def test_each_supported_release_finds_its_partner(executorch, torch):
    assert install.missing_releases({"torch": f"{torch}.0+cpu"}) == {"executorch": f"{executorch}.*"}
    assert install.missing_releases({"executorch": f"{executorch}.1"}) == {"torch": f"{torch}.*"}


@needs_uv
@pytest.mark.parametrize(
    ("pin", "message"), [("1.5.1", "would add ExecuTorch 1.7"), ("1.7.1", "added ExecuTorch 1.7.0")]
)
def test_another_release_than_the_repos_is_not_added_silently(source, pin, message):
    Path("requirements.txt").write_text(f"executorch=={pin}\n")
    with pytest.raises(SetupError, match=f"asks for executorch=={pin}, .*{message}.*input `python`"):
        installed(environment_with(), source)


@needs_uv
@pytest.mark.parametrize(("minor", "tosa"), [(14, "2026.11"), (15, None)])
def test_a_newer_python_gets_arms_newest_tools_if_there_are_any(source, minor, tosa):
    after = installed(environment_with()._replace(python_version=[3, minor]), source, "ethos-u55")
    assert (after.versions["executorch"], after.versions.get("tosa-tools")) == ("1.7.0", tosa)


@needs_uv
@pytest.mark.parametrize("present", [[], ["executorch==1.7.0"]])
def test_vgf_brings_its_converter_and_a_driver(source, present, monkeypatch):
    asked = []
    monkeypatch.setattr(install, "add_system_packages", asked.extend)
    assert "ai-ml-sdk-model-converter" in installed(environment_with(*present), source, "vgf").versions
    assert "mesa-vulkan-drivers" in asked


def test_an_unknown_torch_is_not_replaced():
    with pytest.raises(SetupError, match=r"has torch 2\.1\.0.*Install executorch in an earlier step"):
        install.missing_releases({"torch": "2.1.0"})


def test_the_projects_venv_is_found_unless_it_was_committed(tmp_path, monkeypatch):
    bare = environment_with()
    monkeypatch.setenv("PATH", f"{Path(bare.python).parent}{os.pathsep}{os.environ['PATH']}")
    project = Repository(tmp_path / "project")
    own = environment_with(name="project/.venv")
    plan = plan_for("vulkan", "project")
    assert install.find_environment(None, plan).python == own.python
    project.commit({})
    assert install.find_environment(None, plan).python == bare.python


def test_other_code_with_the_same_version_is_not_taken_for_the_actions(source, tmp_path):
    copy = shutil.copytree(source / "checker/lowercheck", tmp_path / "lowercheck")
    environment = describe(sys.executable)._replace(lowercheck=str(copy))
    assert has_lowercheck(environment, source)
    (copy / "results.py").write_text("")
    assert not has_lowercheck(environment, source)


@pytest.mark.parametrize(
    ("command", "script", "extras"),
    [
        ("python a.py", "from executorch.backends.xnnpack import partition", []),
        ("python -m a", "from executorch.backends.arm.ethosu import EthosUPartitioner", ["ethos-u"]),
        ("python -m executorch.backends.arm.scripts.aot_arm_compiler -t ethos-u55-128", "", ["ethos-u"]),
    ],
)
def test_the_action_installs_the_tools_that_a_command_names(tmp_path, command, script, extras):
    (tmp_path / "a.py").write_text(script)
    plan = load_plan(tmp_path / "lowercheck.yaml", f"models:\n  m:\n    command: {command}\n")
    tools = install._needed_tools(plan, SimpleNamespace(python_version=[3, 11]))
    assert [one.extra.replace("_", "-") for one in tools] == extras
