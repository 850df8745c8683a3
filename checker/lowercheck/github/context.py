"""What a job knows about the event that started it."""

import re
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct, field

from lowercheck.errors import LowercheckError
from lowercheck.github.sticky import User


class Repository(Struct):
    id: int
    owner: User | None = None


class Branch(Struct):
    sha: str
    repo: Repository | None = None  # None once a fork is deleted


class PullRequest(Struct):
    number: int
    head: Branch
    base: Branch


class MergeGroup(Struct):
    base_sha: str


class WorkflowRun(Struct):
    id: int
    event: str
    head_sha: str
    head_branch: str | None = None
    head_repository: Repository | None = None
    conclusion: str | None = None


class Event(Struct):
    """The parts of a payload that lowercheck reads."""

    repository: Repository | None = None
    pull_request: PullRequest | None = None
    merge_group: MergeGroup | None = None
    workflow_run: WorkflowRun | None = None
    before: str | None = None


class Context(Struct, frozen=True, kw_only=True):
    """Outside GitHub Actions, most of it is empty."""

    api_url: str = ""
    server_url: str = ""
    repository: str = ""
    sha: str = ""
    event_name: str = ""
    event: Event = field(default_factory=Event)
    run: int | None = None  # the id of the run that made the results
    attempt: str = "1"

    @property
    def head_sha(self) -> str | None:
        """The pull request's own last commit, which reviewers see, as opposed to its test merge."""
        if self.event.workflow_run:
            return self.event.workflow_run.head_sha
        return self.event.pull_request.head.sha if self.event.pull_request else None

    @property
    def exposes_secrets(self) -> bool:
        """Whether a stranger's pull request can start the job, and it has the repository's secrets."""
        run = self.event.workflow_run
        return self.event_name == "pull_request_target" or bool(run and run.event.startswith("pull_request"))

    @property
    def is_from_fork(self) -> bool:
        if run := self.event.workflow_run:
            source = run.head_repository
        elif pull := self.event.pull_request:
            source = pull.head.repo
        else:
            return False
        return not (source and self.event.repository and source.id == self.event.repository.id)

    @property
    def cache_suffix(self) -> str:
        """A cache entry cannot be replaced. So each attempt saves its own, and a prefix finds the newest."""
        return f"{self.run}-{self.attempt}"

    @property
    def run_url(self) -> str | None:
        return f"{self.server_url}/{self.repository}/actions/runs/{self.run}" if self.run else None

    def blob_url(self, commit: str | None) -> str | None:
        if not (commit and is_commit_id(commit)):
            return None
        return f"{self.server_url}/{self.repository}/blob/{commit}"


def is_commit_id(text: str) -> bool:
    """False for the row of zeros that stands for no commit."""
    return bool(re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", text) and text.strip("0"))


def read_context(environ: Mapping[str, str]) -> Context:
    event = _read_event(environ.get("GITHUB_EVENT_PATH"))
    own_run = environ.get("GITHUB_RUN_ID", "")
    run = event.workflow_run.id if event.workflow_run else int(own_run) if own_run.isdecimal() else None
    api_url = (environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/")
    site = api_url.removesuffix("/api/v3") if api_url.endswith("/api/v3") else api_url.replace("//api.", "//")
    return Context(
        api_url=api_url,
        server_url=environ.get("GITHUB_SERVER_URL", site).rstrip("/"),
        repository=environ.get("GITHUB_REPOSITORY", ""),
        sha=environ.get("GITHUB_SHA", ""),
        event_name=environ.get("GITHUB_EVENT_NAME", ""),
        event=event,
        run=run,
        attempt=environ.get("GITHUB_RUN_ATTEMPT", "1"),
    )


def _read_event(path: str | None) -> Event:
    if not path:
        return Event()
    try:
        return msgspec.json.decode(Path(path).read_bytes(), type=Event)
    except (OSError, msgspec.DecodeError) as error:
        raise LowercheckError(f"cannot read the event in GITHUB_EVENT_PATH: {error}") from error
