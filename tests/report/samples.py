"""Made-up reports, for the tests of every format."""

from msgspec.structs import replace

from lowercheck.report.findings import report_findings
from lowercheck.results import (
    Change,
    Comparison,
    Crash,
    Delta,
    Estimates,
    Fault,
    Finding,
    Leftover,
    Numerics,
    PassRun,
    Refusal,
    Report,
    Result,
    Rewrite,
    Step,
)

SELECT = Rewrite(
    name="DecomposeSelectPass",
    removed={"aten.select_copy.int": 1},
    added={"aten.slice_copy.Tensor": 1, "aten.squeeze_copy.dims": 1},
)
RMS_NORM = Rewrite(
    name="rms_norm",
    kind="pattern",
    inside="FusePatternsPass",
    removed={"aten.mul.Tensor": 2, "aten.rsqrt.default": 1},
    added={"et_vk.rms_norm.default": 1},
)
SCALARS = Rewrite(name="ScalarsToAttributePass", stage="quantize", changed={"constants added": 2})


def leftover(op="aten.sort.default", **fields):
    usual = {
        "file": "models/detector.py",
        "line": 41,
        "code": "scores = torch.sort(x).values",
        "module": "head",
        "reason": "no operator implementation",
    }
    return Leftover(op=op, **usual | fields)


def result(*leftovers, **fields):
    for index, one in enumerate(leftovers):
        one.id = index
    left = sum(one.count for one in leftovers if one.role != "quantize")
    usual = {
        "model": "detector",
        "target": "vulkan",
        "status": "pass" if all(one.accepted for one in leftovers) else "fail",
        "partitions": 1,
        "delegated_ops": 40,
        "total_ops": 40 + left,
        "numerics": Numerics(status="match", evidence="ran"),
        "pte_bytes": 12_345,
        "steps": [
            Step(backend="VulkanBackend", ops={"aten.linear.default": 40}, bytes_in=1000, bytes_out=500),
            *(Step(leftover=one.id, ops={one.op: 1}) for one in leftovers for _ in range(one.count)),
        ],
    }
    return Result(leftovers=list(leftovers), **usual | fields)


def report(*results, **fields):
    return Report(results=list(results), **{"versions": {"executorch": "1.6.0"}} | fields)


def compared(*results, changes=(), **fields):
    return report(*results, comparison=Comparison(base="ab12" * 10, changes=list(changes), **fields))


def crashed(**fields):
    error = Crash(stage="lower", pass_="FuseBatchNormPass", type="AssertionError", message="no bias")
    return Result(**{"model": "llama", "target": "vulkan", "error": error} | fields)


def everything(text):
    """A report with every kind of finding, and `text` in every field that comes from a model or a config."""
    place = {"file": text, "line": 3, "code": text, "library_file": text, "library_line": 4}
    about = place | {"reason": text, "tensors": text, "module": text}
    rewrite = Rewrite(
        name=text, inside=text, team=True, removed={text: 1}, added={text: 2}, changed={text: 1}
    )
    leftovers = [
        leftover(text, **about, call=text, method=text, kernel="none"),
        leftover(text, **about, role="knock-on", cause=0, kernel="other", kernel_library=text),
        leftover(text, **about, taken_by=text, accepted=True, accepted_by="allow", accepted_reason=text),
    ]
    fault = Fault(kind=text, title=text, reason=f"{text}\n{text}", call=text, advice=text, **place)
    failing = result(
        *leftovers,
        model=text,
        target=text,
        refused=[Refusal(op=text, **about)],
        numerics=Numerics(
            status="mismatch",
            faults=[fault, replace(fault, pass_=text, output=text, error=1.0)],
            warnings=[fault],
        ),
        findings=[Finding(level=level, kind=text, message=text) for level in ("error", "note")],
        rewrites=[rewrite],
        passes=[
            PassRun(name=text, stage="edge", changed=True, rewrite=rewrite),
            PassRun(name=text + "2", stage="edge"),
        ],
        harmless={text: 1},
        estimates=Estimates(sram_bytes=1, flash_bytes=2, cycles=3),
    )
    failing.steps[0] = Step(method=text, backend=text, ops={text: 1})
    known = crashed(
        model=text,
        status="pass",
        known_failure=text,
        error=Crash(stage="lower", pass_=text, type=text, message=f"{text}\n{text}", log=text, **place),
        numerics=Numerics(reason=text),
    )
    partial = result(
        target=text, numerics=Numerics(status="partial", evidence="ran", ran_on=text, reason=text)
    )
    change = Change(
        model=text,
        target=text,
        base_status="pass",
        head_status="fail",
        new_leftovers=leftovers,
        fixed_leftovers=leftovers,
        newly_accepted=[text],
        rewrites_started=[text],
        rewrites_stopped=[text],
        base_numerics=text,
        head_numerics=text,
        deltas={"partitions": Delta(base=1, head=2), text: Delta(base=1, head=2)},
    )
    return report(
        failing,
        known,
        partial,
        config=text,
        commit=text,
        versions={text: text},
        notes=[text],
        not_checked=[text],
        comparison=Comparison(base=text, source="saved", base_versions={text: "0"}, changes=[change]),
    )


def deep(partitions):
    """2,000 operators, cut by leftovers. The backend's passes run again for each partition."""
    leftovers = [leftover(f"aten.op{line}.default", line=line, accepted=line == 3) for line in (1, 2, 3)]
    ops = 2000 // partitions - 1
    steps, passes = [], [PassRun(name="run_decompositions", stage="edge")]
    for number in range(partitions):
        steps.append(Step(backend="TOSABackend", ops={"aten.linear.default": ops}, bytes_in=64, bytes_out=64))
        steps.append(Step(leftover=number % 3))
        for rewrite in (SELECT, RMS_NORM):
            passes += [PassRun(name=f"Idle{idle}Pass", stage="backend") for idle in range(20)]
            passes.append(
                PassRun(name=rewrite.name, stage="backend", changed=True, seconds=0.01, rewrite=rewrite)
            )
    for one in leftovers:
        one.count = sum(step.leftover == one.line - 1 for step in steps)
    figures = {"partitions": partitions, "delegated_ops": ops * partitions, "total_ops": 2000}
    return report(result(*leftovers, steps=steps, passes=passes, rewrites=[SELECT, RMS_NORM], **figures))


def large(models, findings):
    """Failing models whose findings do not fold."""
    return report(
        *(
            result(
                *(
                    leftover(f"aten.op{line}.default", line=line, tensors="float32[2, 16]")
                    for line in range(1, findings + 1)
                ),
                model=f"model{number}",
                rewrites=[SCALARS, SELECT, RMS_NORM],
            )
            for number in range(models)
        )
    )


def only(*results):
    (finding,) = report_findings(report(*results))
    return finding
