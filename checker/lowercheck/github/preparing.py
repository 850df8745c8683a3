"""The step before anything from the checkout runs: refuse what is unsafe, and lay out the job."""

import shutil

import msgspec

from lowercheck.errors import LowercheckError
from lowercheck.files import write_atomically
from lowercheck.github.context import Context
from lowercheck.github.history import base_commit, fetch_commit
from lowercheck.github.job import ATTEMPT, Job
from lowercheck.github.runner import set_outputs


def prepare(job: Job, context: Context) -> None:
    _refuse_misuse(job, context)
    shutil.rmtree(job.folder, ignore_errors=True)
    for folder in (job.cache, job.scratch, job.upload):
        folder.mkdir(parents=True)
    if job.shard:  # it uploads even without results, or those of an earlier attempt would count
        (job.upload / "attempt.txt").write_text(context.attempt)
    if job.mode == "check" and job.compare and (base := base_commit(context, job.checkout)):
        fetch_commit(job.checkout, base, context.server_url)
        job = msgspec.structs.replace(job, base=base)
    write_atomically(job.file, msgspec.json.encode(job))

    cache_prefix = f"{job.artifact}-cache-"
    post = job.comment and job.mode != "comment" and not job.shard and context.event.pull_request
    set_outputs(
        file=job.file,
        cache=job.cache,
        cache_prefix=cache_prefix,
        cache_key=cache_prefix + context.cache_suffix,
        saved=job.saved_results,
        base_prefix=job.saved_prefix(job.base) if job.base else "",
        shards=job.shards,
        shard_artifacts=f"{job.key}-shard-*",
        upload=job.upload,
        artifact=f"{job.artifact}{ATTEMPT}{context.attempt}" if job.shard else job.artifact,
        shard=job.shard or "",
        post="true" if post else "false",
    )


def _refuse_misuse(job: Job, context: Context) -> None:
    if job.mode == "check" and context.exposes_secrets:
        raise LowercheckError(
            f"lowercheck does not run models under {context.event_name}, where a pull request's code would "
            "get the repository's secrets. Check under pull_request, and post with `mode: comment`."
        )
    if job.mode == "comment" and context.event.workflow_run is None:
        raise LowercheckError("`mode: comment` is for a workflow that runs on workflow_run")
