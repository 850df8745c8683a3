"""One use of the Action: its inputs, and the places and names that its steps share."""

from pathlib import Path

import msgspec
from msgspec import Struct

from lowercheck.config.load import find_config
from lowercheck.github.artifacts import RESULTS_FILE
from lowercheck.github.sticky import key_for
from lowercheck.results import SCHEMA

ATTEMPT = "-attempt-"  # in the name of a shard's artifact


class Job(Struct, frozen=True, kw_only=True):
    """The first step writes it to `file`, and the others read it."""

    mode: str  # check, merge or comment
    config: str | None
    python: str | None
    light: bool
    args: list[str]
    shard: str | None
    name: str
    compare: bool
    fail_on_worse: bool
    comment: bool
    author: str | None
    temp: str  # the runner's own folder. Nothing under it can come from a commit.
    base: str | None = None

    @property
    def key(self) -> str:
        return key_for(self.config or "lowercheck.yaml", self.name)

    @property
    def checkout(self) -> Path:
        """A folder in the repository, which need not be at the top of the workspace."""
        path = Path(self.config or ".")
        return path if path.is_dir() else path.parent

    @property
    def folder(self) -> Path:
        return Path(self.temp, "lowercheck", self.key)

    @property
    def file(self) -> Path:
        return self.folder / "job.json"

    @property
    def cache(self) -> Path:
        return self.folder / "cache"

    @property
    def scratch(self) -> Path:
        """For the base's checkout. The runner empties it, even after a job that was killed."""
        return self.folder / "tmp"

    @property
    def shards(self) -> Path:
        return self.folder / "shards"

    @property
    def upload(self) -> Path:
        return self.folder / "upload"

    @property
    def results(self) -> Path:
        return self.upload / RESULTS_FILE

    @property
    def error(self) -> Path:
        """Why there are no results."""
        return self.folder / "error.txt"

    @property
    def saved_results(self) -> Path:
        """The base's results, and then this commit's: a cache is restored only to where it was saved from."""
        return self.folder / "saved.json"

    @property
    def artifact(self) -> str:
        return f"{self.key}-shard-{self.shard.replace('/', '-of-')}" if self.shard else self.key

    def saved_prefix(self, commit: str) -> str:
        return f"{self.key}-results-{SCHEMA}-{commit}-"

    def config_path(self) -> Path:
        return find_config(Path(self.config) if self.config else None)


def read_job(file: Path) -> Job:
    return msgspec.json.decode(file.read_bytes(), type=Job)
