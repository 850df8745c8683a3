"""The result document: the only thing that crosses between layers.

Workers fill in facts. Verdicts come later: `status`, `findings`, `accepted` and `comparison`.
Paths of the user's files are relative to the config's folder, with forward slashes.
"""

from typing import ClassVar, Literal, NamedTuple, get_args

from msgspec import Struct, field

SCHEMA = 1
NO_REASON = "the backend gave no reason"

Status = Literal["pass", "fail", "error"]
Stage = Literal["load", "command", "export", "quantize", "lower", "emit", "numerics"]
PassStage = Literal["quantize", "edge", "backend", "emit"]
Evidence = Literal["none", "graph", "simulated", "ran"]  # the weakest first
# Only an error fails its pair. "known" is an excused failure, and "accepted" an accepted leftover.
Level = Literal["error", "warning", "known", "note", "accepted"]
Trend = Literal["worse", "look", "better", "same"]  # "look" is neither: a reviewer has to judge it
FailOn = Literal["failure", "worse"]

EVIDENCE: tuple[Evidence, ...] = get_args(Evidence)
SERIOUS: tuple[Level, ...] = ("error", "warning", "known")  # never folded away


class Located(Struct, kw_only=True):
    """Where something comes from."""

    file: str | None = None  # the nearest line in the user's repo; at worst, where the model is registered
    line: int | None = None
    code: str | None = None  # the text of that line
    library_file: str | None = None  # the innermost line when it is in a library, relative to site-packages
    library_line: int | None = None


class Leftover(Located, kw_only=True):
    """Calls of one operator, from one line and module, that stayed outside the delegates."""

    id: int = 0  # its index in `Result.leftovers`
    op: str
    count: int = 1
    reason: str = NO_REASON
    tensors: str = ""  # "float32[2, 16] -> float32[2, 16], int64[2, 16]"
    arguments: str = ""  # those that are no tensors: "dim=[1], keepdim=False"
    module: str = ""  # empty for the model's own forward
    method: str = "forward"
    call: str | None = None  # what the user called, when a decomposition produced the operator
    role: Literal["cause", "knock-on", "quantize"] = "cause"
    cause: int | None = None  # for a knock-on, the id of its cause; for a quantise node, of its neighbour
    kernel: Literal["portable", "other", "none"] = "portable"
    kernel_library: str | None = None  # which library, for `other`
    taken_by: str | None = None  # a later backend of a chained target, which needs no CPU kernel for it
    accepted: bool = False
    accepted_by: Literal["allow", "baseline"] | None = None
    accepted_reason: str | None = None


class Refusal(Located, kw_only=True):
    """An operator inside a delegate that the backend's own registry or input checks refuse."""

    op: str
    count: int = 1
    reason: str
    tensors: str = ""
    arguments: str = ""
    module: str = ""


class Rewrite(Struct, kw_only=True):
    """What one pass or pattern changed, summed over its runs in one stage."""

    name: str
    stage: PassStage = "backend"
    kind: Literal["pass", "pattern"] = "pass"
    inside: str | None = None  # the pass that called it
    team: bool = False  # its code is the user's own
    removed: dict[str, int] = {}
    added: dict[str, int] = {}
    # Counts under: "arguments", "dtypes", "shapes", "layout", "connections", "constants added",
    # "constants removed" and "constants changed".
    changed: dict[str, int] = {}


class PassRun(Struct, kw_only=True, omit_defaults=True):
    """One run of one pass."""

    name: str
    stage: PassStage
    depth: int = 0
    changed: bool = False
    seconds: float = 0.0
    rewrite: Rewrite | None = None
    diff: str | None = None  # only for the pass that `explain --pass` names


class Fault(Located, kw_only=True):
    """One way in which the program does not do what the model does. Names in its texts have backticks."""

    kind: str  # such as "numbers", "lost-start-value" or "abort"; a `known_failure` names it as `type`
    status: Literal["mismatch", "failed"] = "mismatch"  # wrong numbers, or no numbers at all
    title: str
    reason: str | None = None  # the cause, or the runtime's own words
    call: str | None = None  # "call 2, `forward(float32[1, 8])`, with the example inputs"
    advice: str | None = None
    pass_: str | None = field(name="pass", default=None)  # these five are as in `Numerics`
    span: list[str] = []
    output: str | None = None
    error: float | None = None
    tolerance: float | None = None
    known_failure: str | None = None  # the config's reason, when it excuses this fault


class LayerLoss(Located, kw_only=True):
    """One layer's estimated share of the noise in the outputs."""

    op: str
    module: str = ""
    share: float


class InputRange(Struct, kw_only=True):
    """An input that reaches far beyond its calibrated range, or fills little of it."""

    name: str
    seen: tuple[float, float]
    calibrated: tuple[float, float]


class Quality(Struct, kw_only=True):
    """The program against the float model. Ratios are in dB, and are those of the worst output."""

    quantized: bool = False
    calls: int = 0
    on_samples: bool = False  # or else on the example inputs
    is_realistic: bool = False  # the pair brings its own samples or calibration
    output: str | None = None
    snr: float | None = None
    centred_snr: float | None = None  # with each call's mean taken out of the signal
    last_ops: list[str] = []  # the operators that give the outputs, views aside
    has_scores: bool = False  # an output comes from a classifier's last layer
    answers: int = 0
    agreeing: int = 0  # the answers with the float model's top class
    metric: float | None = None  # the team's own
    layers: list[LayerLoss] = []  # those that lose the most
    stray_inputs: list[InputRange] = []

    @property
    def agreement(self) -> float | None:
        return self.agreeing / self.answers if self.answers else None


class Numerics(Struct, kw_only=True):
    """How the program's outputs compare with the model's. The fields on a mismatch are the first fault's."""

    status: Literal["match", "mismatch", "partial", "skipped", "failed"] = "skipped"
    evidence: Evidence = "none"
    ran_on: str | None = None  # what gave the evidence, in words: "the TOSA reference model"
    calls: int = 0  # that were compared
    samples: int = 0  # the calls that the config's `samples` gave
    faults: list[Fault] = []
    warnings: list[Fault] = []  # measured on another release, so they do not fail the pair
    checked_through: str | None = None  # the last pass checked, or what ran the final program
    pass_: str | None = field(name="pass", default=None)  # where a mismatch begins
    span: list[str] = []  # instead of `pass`: the candidates, when the graphs between cannot be run
    reason: str | None = None  # why it is partial or skipped; for a mismatch, what differs
    output: str | None = None  # the worst output
    error: float | None = None  # its largest difference; None when that is not a finite number
    tolerance: float | None = None
    quantization_loss: float | None = None  # information: a share of the float output's peak
    quality: Quality | None = None

    @property
    def matches(self) -> bool:
        """As far as it was checked."""
        return self.status in ("match", "partial")

    @property
    def recorded_evidence(self) -> Evidence | None:
        """None for results from before evidence was recorded: they compared numbers, and do not say how."""
        compared = self.matches or self.status == "mismatch"
        return None if compared and self.evidence == "none" else self.evidence


class Crash(Located, kw_only=True):
    """Why a pair did not lower."""

    stage: Stage
    pass_: str | None = field(name="pass", default=None)
    type: str  # the root exception's class, or Timeout, Killed, or a signal's name
    message: str
    log: str | None = None  # the path of the full log


class Step(Struct, kw_only=True):
    """A partition or a leftover, in execution order."""

    method: str = "forward"
    backend: str | None = None  # None for a leftover
    leftover: int | None = None  # its id
    ops: dict[str, int] = {}
    bytes_in: int | None = None  # what crosses a partition's boundary, at the upper bound of dynamic shapes
    bytes_out: int | None = None


class Estimates(Struct, kw_only=True):
    """Vela's estimates for an Ethos-U program. None where Vela gives none."""

    sram_bytes: int | None = None
    flash_bytes: int | None = None
    cycles: int | None = None


class Site(Located, kw_only=True, omit_defaults=True):
    """Calls of one operator from one line."""

    op: str
    count: int = 1


class Edit(Located, kw_only=True):
    """Another value for one argument, in the calls of one operator from one line."""

    AXIS_BY_AXIS: ClassVar = "one at a time"  # a value for `dim`

    op: str
    argument: str
    value: bool | str

    @property
    def is_exact(self) -> bool:
        """Whether the model still computes the same."""
        return self.argument in ("keepdim", "dim")


class Method(Struct, kw_only=True):
    """One method of the model, as it was exported."""

    model: str | None = None  # the class of the module that it belongs to
    inputs: list[list[tuple[int, int | None]]] = []  # each size's least and greatest value; None if open
    operators: int = 0
    constant: bool = False  # one of `constant_methods`: it only returns a value


class Program(Struct, kw_only=True):
    """One of the programs that a command emitted."""

    backends: list[str] = []  # of its partitioners, in order
    file: str | None = None  # that the command wrote it to; outside the repository, only the name
    siblings: dict[str, str | None] = {}  # the file of each of the command's targets, its own included
    log: str | None = None  # the path of the command's output


class Detail(NamedTuple):
    """A labelled line of a finding."""

    label: str
    text: str


class Finding(Struct, kw_only=True, omit_defaults=True):
    """One thing to tell the user: what, where, why and what to do. Names in its texts have backticks."""

    level: Level
    kind: str  # such as "leftover", "crash", "size", "expect", or a fault's kind
    message: str
    brief: dict[str, int] = {}  # for a table's cell: a noun with its count, or a phrase with 0
    place: Located | None = None
    why: list[Detail] = []  # kept as long as the finding is
    details: list[Detail] = []  # dropped first when room is short
    excerpt: list[str] = []  # the next lines of the message that the first of `why` starts
    logs: list[Detail] = []  # paths on the machine that ran, of no use in a pull request
    explainable: bool = False  # whether `lowercheck explain` can help
    leftovers: list[int] = []  # the ids that it stands for


class Result(Struct, kw_only=True):
    """One model on one target."""

    model: str
    target: str
    status: Status = "error"
    cached: bool = False
    partitions: int | None = None  # None when the pair did not get as far as partitions
    delegated_ops: int = 0
    total_ops: int = 0  # delegated operators and leftovers; quantise nodes count in neither
    leftovers: list[Leftover] = []
    harmless: dict[str, int] = {}  # outside the delegates by design, such as shape arithmetic
    refused: list[Refusal] = []
    rewrites: list[Rewrite] = []
    unchanged_passes: int = 0
    passes: list[PassRun] = []  # every run in order; in reports only on request
    candidate_edits: list[Edit] = field(name="nearby", default=[])  # for `explain`; kept only with `passes`
    output_shift: float | None = field(
        name="edited_by", default=None
    )  # by such an edit, as a share of the peak
    numerics: Numerics = field(default_factory=Numerics)
    error: Crash | None = None
    known_failure: str | None = None  # the config's reason, when it excuses the crash and every fault
    findings: list[Finding] = []  # those that no other field holds; `findings_of` gives them all
    steps: list[Step] = []
    pte_bytes: int | None = None
    pte_sha256: str | None = None
    memory_bytes: int | None = None  # what the program plans for its tensors, over all methods
    estimates: Estimates | None = None
    methods: dict[str, Method] = {}
    final_ops: list[Site] = []  # inside the delegates and out, after every pass; without quantise nodes
    program: Program | None = None  # set for a command's pairs
    settings: dict[str, str] | None = None  # what the pair was checked under: see `policy.settings`

    @property
    def did_not_finish(self) -> bool:
        """It crashed, or its program gave no numbers. Either is a finding of its own."""
        return self.error is not None or self.numerics.status == "failed"

    def root_cause(self, leftover: Leftover) -> Leftover:
        """The leftover that this one is folded under, or itself."""
        for _ in range(2):  # a quantise node's neighbour may be a knock-on
            if leftover.cause is not None:
                leftover = self.leftovers[leftover.cause]
        return leftover


class Delta(Struct, kw_only=True):
    """A number at the base and at the head."""

    base: int | float
    head: int | float
    noise: float = 0  # a difference up to this may be chance, whatever the usual margin
    unlike: str | None = None  # why the two are not like for like: "on other samples"


class RewriteChange(Struct, kw_only=True):
    """How often a fusion, or a pass of the team's, applied at the base and at the head."""

    name: str
    fusion: bool = True
    base: int
    head: int
    trend: Trend = "same"  # the same where its operators came or went with it
    unmatched: list[Site] = []  # the head's lines that it no longer applies to


class Change(Struct, kw_only=True):
    """How one pair differs from the base. A `count` in the lists is the size of the difference."""

    model: str
    target: str
    kind: Literal["changed", "added", "dropped"] = "changed"
    trend: Trend = "same"
    base_status: Status | None = None
    head_status: Status | None = None
    new_leftovers: list[Leftover] = []
    fixed_leftovers: list[Leftover] = []
    newly_accepted: list[str] = []  # what the change itself waves through, a phrase each
    narrowed: list[str] = []  # how less, or something else, is now checked, a phrase each
    rewrites: list[RewriteChange] = []
    rewrites_started: list[str] = []
    rewrites_stopped: list[str] = []
    base_numerics: str | None = None  # both set only when the status of the numbers changed
    head_numerics: str | None = None
    new_findings: dict[str, str] = {}  # the kinds that the head has more of, each in a few words
    base_evidence: Evidence | None = None  # both set only when it changed
    head_evidence: Evidence | None = None
    deltas: dict[str, Delta] = {}  # the costs that changed, by their keys in `policy.costs`


class Comparison(Struct, kw_only=True):
    """The base against the head."""

    base: str  # a commit id, or the name of a results file
    source: Literal["lowered", "saved"] = "lowered"
    problem: str | None = None  # why there is nothing to compare with
    base_versions: dict[str, str] = {}
    uncompared: list[str] = []  # "model/target" for pairs that the base has and its results leave out
    changes: list[Change] = []  # only the pairs that differ


class Shard(Struct, kw_only=True):
    """One part of a run that is split over machines."""

    index: int  # from 1
    count: int
    plan: str  # a digest of all the run's pair names, so that parts of different runs do not merge


class Report(Struct, kw_only=True):
    """One run."""

    schema: int = SCHEMA
    config: str = "lowercheck.yaml"  # relative to the repository's root
    command: str | None = None  # that of `lowercheck run`, which has no config
    commit: str | None = None
    versions: dict[str, str] = {}
    shard: Shard | None = None
    results: list[Result] = []
    not_checked: list[str] = []  # "model/target" for registered pairs that the command line left out
    notes: list[str] = []  # about the whole run, such as an `allow` entry that matches nothing
    comparison: Comparison | None = None
    fail_on: FailOn = "failure"

    @property
    def passed(self) -> bool:
        """A run that checked nothing is not a pass, although one shard of a run may be empty."""
        all_pass = all(result.status == "pass" for result in self.results)
        return bool(self.results or self.shard) and all_pass and not self.stopped_by_gate

    @property
    def stopped_by_gate(self) -> bool:
        """With `--fail-on worse`, a run passes only if it is known to be no worse than its base."""
        if self.fail_on != "worse" or not (self.results or self.comparison):
            return False
        found = self.comparison
        return not found or any(
            [found.problem, found.uncompared, *(c.trend == "worse" for c in found.changes)]
        )
