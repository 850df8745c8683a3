"""What lowercheck and its worker processes say to each other."""

from typing import ClassVar

from msgspec import Struct, field

from lowercheck.config.plan import Export, Pair, Source
from lowercheck.results import Crash, Finding, Numerics, PassRun, Result, Stage

SHARED = "shared"  # the folder, in the scratch folder, where pairs leave results for each other
NOT_LOWERED = "the model did not lower"  # why its numbers were not checked
Layer = dict[str, str]  # dependencies and their values; see `dependencies`
Digests = dict[str, tuple[str, str]]  # by path: what a file's status was, and its digest then
Line = tuple[str, int]


class Isolation(Struct, frozen=True, kw_only=True):
    """What keeps a base's code from the user's files."""

    folder: str  # the mirror's
    protected: tuple[str, ...]
    everywhere: bool = False  # a command writes its program wherever it likes, so all else is protected too


class Project(Struct, frozen=True, kw_only=True):
    """Where the user's code is. Paths are absolute."""

    folder: str  # the config's
    root: str  # the repository's, or else the config's folder
    python_path: tuple[str, ...]
    work_tree: str | None = None  # in a base run: imports that lead here go to `root` instead
    isolation: Isolation | None = None  # in a base run


class Reproducer(Struct, frozen=True, kw_only=True):
    """A request to shrink a failure."""

    folder: str
    weights: bool = False
    seconds: float = 300.0
    crash: Crash | None = None  # the failure: this, or else the mismatch in `numerics`
    numerics: Numerics = field(default_factory=Numerics)


class Reproduction(Struct, kw_only=True):
    """What came of a `Reproducer`. The worker leaves it in the folder, as `FILE`."""

    FILE: ClassVar = "reproduction.json"
    SCRIPT: ClassVar = "repro.py"
    TENSORS: ClassVar = "tensors.pt"

    problem: str | None = None  # why there is no script
    files: list[str] = []
    operators_before: int = 0
    operators: int = 0
    minimal: bool = True  # False when the time ran out first
    signs: list[str] = []  # texts in the traceback of the same failure
    difference: float | None = None  # the largest, for a mismatch


class Extras(Struct, frozen=True, kw_only=True):
    """What a run wants besides the facts. Any of these bypasses the cache."""

    emit: str | None = None  # a folder for the .pte files
    diff_of: str | None = None  # a pass or pattern
    reproducer: Reproducer | None = None


class Start(Struct, tag=True, kw_only=True):
    """The first command to a new interpreter."""

    project: Project
    scratch: str
    digests: Digests


class Warm(Struct, tag=True, kw_only=True):
    """Do ahead of time what every later fork would repeat."""

    backends: list[str]
    sources: list[Source]  # the big libraries that they import are imported too


class Fork(Struct, tag=True):
    """The child's end of a connection follows."""

    log: str


class Reap(Struct, tag=True):
    pid: int


class Build(Struct, tag=True, kw_only=True):
    """Load and export a model."""

    source: Source
    export: Export
    setup: tuple[str, ...]
    numerics: bool


class Lower(Struct, tag=True, kw_only=True):
    """Lower the model that this process holds."""

    pair: Pair
    extras: Extras = field(default_factory=Extras)


class Run(Struct, tag=True, kw_only=True):
    """Run a team's command. `Emitted` comes for each program, and then `Finished`."""

    pair: Pair
    extras: Extras
    variables: dict[str, str | None]  # the user's own values of those that a worker overrides


class Resume(Struct, tag=True):
    """The answer to `Emitted`, once a fork holds the program. Without forks, the process must `keep` it."""

    keep: bool


class Check(Struct, tag=True):
    """Check the numbers of one of a command's programs. The answer is `Facts`."""

    index: int
    pair: Pair


class Ready(Struct, tag=True):
    """The answer to `Start` and `Warm`."""

    layer: Layer


class Number(Struct, tag=True):
    """The answer to `Fork`, a process id, and to `Reap`, an exit status."""

    value: int


class Unusable(Struct, tag=True):
    """The environment cannot do the job."""

    message: str


class Entered(Struct, tag=True):
    """Sent on the way, so that a process that dies has said where."""

    stage: Stage
    pass_: str | None = None


class Ran(Struct, tag=True):
    """Likewise keeps the rewrites up to a death."""

    run: PassRun


class Assigned(Struct, tag=True):
    """Variables that the user's code has set. Some may be secrets, as from a .env file."""

    variables: dict[str, str | None]


class Hashed(Struct, tag=True):
    """Digests that the worker has computed."""

    digests: Digests


class Built(Struct, tag=True, kw_only=True):
    """The answer to `Build`."""

    crash: Crash | None = None
    repeatable: bool = True  # the same dependencies give the same outcome
    fingerprint: str = ""  # of all that the model hands to a lowering
    lines: list[Line | None] = []  # of each node
    weight_bytes: int = 0
    multiplications: int = 0
    forkable: bool = True  # False while a thread that the model started is running
    needs_new_interpreter: bool = False  # it sets up a library that was imported ahead of it
    own: Layer = {}  # what the model read outside the installed libraries
    libraries: Layer = {}


class Facts(Struct, tag=True, kw_only=True):
    """The answer to `Lower`. Earlier ones, not `final`, hold what is known so far."""

    result: Result
    final: bool
    repeatable: bool = True
    # The worker adds these two as it sends.
    layer: Layer = {}  # what the lowering has read
    outlines: Layer = {}  # the user's code that has run, in the build too


class Emitted(Struct, tag=True):
    result: Result  # all but the numbers


class Finished(Struct, tag=True, kw_only=True):
    files: list[str | None] = []  # of each program
    findings: list[list[Finding]] = []  # likewise
    failure: Result | None = None
    quotes_log: bool = False  # only the command's output can say why it failed
    repeatable: bool = True
    needs_new_interpreter: bool = False  # as in `Built`; the command has not run
    layer: Layer = {}


Command = Start | Warm | Fork | Reap | Build | Lower | Run | Resume | Check
Message = Ready | Number | Unusable | Entered | Ran | Assigned | Hashed | Built | Facts | Emitted | Finished


class Trail:
    """What a worker has reported on its way through a job. If it dies, this is all that is known."""

    def __init__(self, stage: Stage, result: Result | None = None) -> None:
        self.place = Entered(stage)
        self.runs: list[PassRun] = []
        self.facts = Facts(result=result or Result(model="", target=""), final=False, repeatable=False)

    def add(self, message: Message) -> bool:
        """Returns False for a message that answers the job."""
        match message:
            case Entered():
                self.place = message
            case Ran(run):
                self.runs.append(run)
            case Facts():
                self.facts = message
                return not message.final
            case _:
                return False
        return True
