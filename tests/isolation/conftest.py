from tests.compare.conftest import new_repo, repo  # noqa: F401
