"""The steps that reach a verdict, and what they leave on the run's page."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from lowercheck.compare.git import find_commit
from lowercheck.compare.merging import merge
from lowercheck.compare.saved import read_report
from lowercheck.errors import LowercheckError
from lowercheck.files import write_atomically
from lowercheck.github.context import Context
from lowercheck.github.job import ATTEMPT, Job
from lowercheck.github.posting import no_results_text, results_text, team_template
from lowercheck.github.runner import SUMMARY_LIMIT, commands_ignored, say, set_outputs, write_summary
from lowercheck.report.annotations import render_annotations
from lowercheck.report.document import render_json
from lowercheck.report.html import render_html
from lowercheck.report.terminal import render_text
from lowercheck.results import Comparison, Report


@contextmanager
def errors_published(job: Job, context: Context) -> Iterator[None]:
    """The summary and the comment say why a step could not do its job."""
    try:
        yield
    except LowercheckError as error:
        write_atomically(job.error, str(error).encode(errors="replace"))
        write_summary(no_results_text(context, str(error)))
        raise


def check(job: Job, context: Context, run_check: Callable[[list[str]], object]) -> Report:
    """`run_check` is `lowercheck check`, given its arguments."""
    set_outputs(status="error")  # until there is a verdict
    os.environ["LOWERCHECK_CACHE_DIR"] = str(job.cache)  # a commit can put entries in the checkout's
    tempfile.tempdir = str(job.scratch)
    draft = job.folder / "draft.json"
    base = _base(job)
    args = [*job.args, "--config", str(job.config_path()), "--all-passes", "--format", "json"]
    args += ["--output", str(draft)]
    args += ["--base", base] if base else []
    args += ["--fail-on", "worse"] if base and job.fail_on_worse else []
    args += ["--shard", job.shard] if job.shard else []
    with commands_ignored():
        run_check(args)

    report = msgspec.json.decode(draft.read_bytes(), type=Report)  # its passes can outgrow read_report
    if job.compare and not base:
        report.comparison = _no_comparison(job, context)
    _apply_gate(job, report)
    _keep_logs(job, report)
    _publish(job, context, report)
    return report


def merge_shards(job: Job, context: Context) -> Report:
    files = _latest_results(job)
    if not files:
        raise LowercheckError(
            "no shard left results. Give this job the same `config` and `name` as the shards."
        )
    report = merge([read_report(file) for file in files])
    _apply_gate(job, report)
    with commands_ignored():
        print(render_text(report), end="")
    _publish(job, context, report)
    return report


def _latest_results(job: Job) -> list[Path]:
    """Those of each shard's latest attempt. A run can be repeated for some of its shards alone."""
    named = (folder.name.rpartition(ATTEMPT) for folder in job.shards.glob(f"*{ATTEMPT}*"))
    latest = dict(sorted((shard, int(attempt)) for shard, _, attempt in named))
    folders = [job.shards / f"{shard}{ATTEMPT}{attempt}" for shard, attempt in latest.items()]
    files = (folder / job.results.name for folder in folders or [job.shards])  # a lone one gets no folder
    return list(filter(Path.is_file, files))


def _apply_gate(job: Job, report: Report) -> None:
    if job.fail_on_worse:
        report.fail_on = "worse"
    if report.stopped_by_gate and (not report.comparison or report.comparison.problem):
        cause = report.comparison.problem if report.comparison else "this event has none"
        say("error", f"`fail-on: worse` fails the job, because there is no base to compare with: {cause}")


def _base(job: Job) -> str | None:
    """The base's own results, which were made with its own ExecuTorch; or else its commit, to lower."""
    if job.base is None:
        return None
    try:
        if read_report(job.saved_results).commit == job.base:
            return str(job.saved_results)
    except LowercheckError:  # none were saved, or they are damaged
        pass
    return find_commit(job.checkout, job.base)


def _no_comparison(job: Job, context: Context) -> Comparison | None:
    if job.base:
        return Comparison(base=job.base, problem="the base commit could not be fetched")
    if pull := context.event.pull_request:
        problem = (
            "the checkout is not the pull request's merge commit, and lacks the history to find its base"
        )
        return Comparison(base=pull.base.sha, problem=problem)
    return None


def _keep_logs(job: Job, report: Report) -> None:
    """The runner is gone by the time that anyone reads the report, so crash logs go in the artifact."""
    for result in report.results:
        if result.error and result.error.log:
            log, result.error.log = Path(result.error.log), None
            if log.is_file() and log.resolve().is_relative_to(job.cache.resolve()):
                result.error.log = f"logs/{log.name}"
                (job.upload / "logs").mkdir(parents=True, exist_ok=True)
                shutil.copyfile(log, job.upload / result.error.log)


def _publish(job: Job, context: Context, report: Report) -> None:
    page = job.upload / "report.html"
    write_atomically(page, render_html(report).encode())
    for result in report.results:
        result.passes = []  # only the page shows them, and they would be most of the file
    write_atomically(job.results, render_json(report).encode())
    failed = sum(result.status != "pass" for result in report.results)
    set_outputs(status="pass" if report.passed else "fail", failed=failed, results=job.results, page=page)
    if job.shard:  # the job that merges speaks for all of them
        return
    if report.commit and not context.event.pull_request:
        write_atomically(
            job.saved_results, render_json(msgspec.structs.replace(report, comparison=None)).encode()
        )
        set_outputs(saved_key=job.saved_prefix(report.commit) + context.cache_suffix)
    print(render_annotations(report), end="", flush=True)
    write_summary(results_text(report, context, team_template(job.config), SUMMARY_LIMIT))
