import pytest

from lowercheck.cache.environment import Installation
from lowercheck.errors import SetupError
from lowercheck.worker.compat.releases import check_releases


@pytest.mark.every_release
def test_the_installed_releases_are_supported():
    assert check_releases(Installation().versions()) == []


@pytest.mark.parametrize(
    ("versions", "message"),
    [
        ({"torch": "2.15.0"}, "ExecuTorch is not installed"),
        ({"executorch": "1.5.1"}, "torch is not installed"),
        ({"executorch": "0.7.0", "torch": "2.8.0"}, "too old: lowercheck needs 1.4"),
        ({"executorch": "1.5.1", "torch": "2.15.0+cpu"}, r"pip install 'torch==2.14.\*'"),
    ],
)
def test_a_release_that_cannot_work_gets_one_message(versions, message):
    with pytest.raises(SetupError, match=message):
        check_releases(versions)


def test_a_newer_release_runs_with_a_note():
    assert "takes no shortcuts" in check_releases({"executorch": "1.10.0", "torch": "2.19.0"})[0]
