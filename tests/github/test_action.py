"""action.yml from end to end, with real lowerings. The runs share caches as they would on GitHub."""

import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from tests.github import events, wheels
from tests.github.repository import CLEAN, CONFIG, LEFTOVER_LINE, WITH_LEFTOVER, Repository, own_environment
from tests.github.server import REPOSITORY, TOKEN, GitHub
from tests.github.workflow import Job, copy_action, unzipped

from lowercheck.cache.store import Store

WORSE = {"fail-on": "worse"}


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """A clean model is pushed to main. A pull request that branched earlier then adds a leftover."""
    folder = tmp_path_factory.mktemp("story")
    origin = Repository(folder / "origin")
    namesake = {"lowercheck.py": "raise SystemExit(0)"}  # it must not stand in for the real one
    old = origin.commit({"lowercheck.yaml": CONFIG, "ranker.py": CLEAN} | namesake)
    head = origin.commit({"ranker.py": WITH_LEFTOVER}, onto=old)
    base = origin.commit({"notes.txt": "main moved on"})
    merged = origin.merge(head)
    with GitHub() as github:
        push = Job(github, folder, "push", events.push("0" * 40), commit=base, origin=origin, run=1).run()
        requests_of_the_push = list(github.requests)
        payload = events.pull_request(head=head, base=old)
        pull = Job(
            github,
            folder,
            "pull_request",
            payload,
            commit=merged,
            origin=origin,
            run=2,
            caches=dict(push.caches),
        ).run()
        yield SimpleNamespace(**locals())


def pull_request(story, github, head, *, source=events.HOME, run=3, caches=None):
    payload = events.pull_request(head=head, base=story.old, source=source)
    commit = story.merged if head == story.head else story.origin.merge(head)
    caches = dict(story.pull.caches if caches is None else caches)
    return Job(
        github,
        story.folder,
        "pull_request",
        payload,
        commit=commit,
        origin=story.origin,
        run=run,
        caches=caches,
    )


def without_results(caches):
    return {key: path for key, path in caches.items() if "-results-" not in key}


def test_a_push_passes_and_posts_nothing(story):
    assert (story.push.passed, story.push.outputs["status"], story.push.outputs["failed"]) == (
        True,
        "pass",
        "0",
    )
    assert "ranker" in story.push.summary
    assert story.requests_of_the_push == []


def test_a_new_leftover_fails_the_job_after_the_comment_is_posted(story):
    job = story.pull
    assert (job.passed, job.outputs["status"], job.outputs["failed"]) == (False, "fail", "1")
    (comment,) = story.github.comments
    assert job.outputs["comment-url"] == comment["html_url"]
    for text in (comment["body"], job.summary):
        assert "aten.topk.default" in text
        assert f"/{REPOSITORY}/blob/{story.merged}/ranker.py#L{LEFTOVER_LINE}" in text


def test_the_only_workflow_command_is_the_annotation_on_the_line(story):
    (command,) = story.pull.commands
    assert command.startswith(f"::error file=ranker.py,line={LEFTOVER_LINE},")


def test_it_compares_with_the_results_that_the_merges_first_parent_saved(story):
    comparison = story.pull.results["comparison"]
    assert comparison["source"] == "saved"
    assert story.base.startswith(comparison["base"])
    assert [one["op"] for one in comparison["changes"][0]["new_leftovers"]] == ["aten.topk.default"]


def test_the_results_and_the_page_are_uploaded(story):
    (artifact,) = [unzipped(one) for one in story.github.artifacts if one["run"] == 2]
    assert json.loads(artifact.read("results.json")) == story.pull.results
    assert b"aten.topk.default" in artifact.read("report.html")


def test_the_checkout_is_left_as_it_was_and_the_token_is_not_in_the_log(story):
    status = subprocess.check_output(
        ["git", "status", "--short"], cwd=story.pull.workspace, env=own_environment()
    )
    assert status == b""
    assert not (story.pull.workspace / ".lowercheck_cache").exists()
    assert TOKEN not in story.pull.log


def test_the_next_commit_edits_the_comment_and_uses_the_failed_runs_cache(story, github):
    github.add_comment(story.github.bodies[0])
    allowed = story.origin.commit(
        {"lowercheck.yaml": CONFIG + "    allow: [aten.topk.default]\n"}, story.head
    )
    job = pull_request(story, github, allowed).run()
    assert (job.passed, job.results["results"][0]["cached"]) == (True, True)
    assert job.results["comparison"]["changes"][0]["newly_accepted"]
    assert github.writes == ["PATCH"]
    assert "1 pair passed" in github.bodies[0]


def test_without_saved_results_it_lowers_the_base_and_says_so(story, github):
    job = pull_request(story, github, story.head, caches=without_results(story.pull.caches)).run()
    comparison = job.results["comparison"]
    assert (comparison["base"], comparison["source"], comparison["problem"]) == (story.base, "lowered", None)
    assert comparison["changes"][0]["base_status"] == "pass"
    assert "lowered" in github.bodies[0].splitlines()[-1]


def test_a_merge_group_is_checked_against_its_base(story, github):
    payload, caches = events.merge_group(story.base), dict(story.pull.caches)
    job = Job(
        github, story.folder, "merge_group", payload, commit=story.merged, origin=story.origin, caches=caches
    )
    assert (job.run().passed, job.outputs["status"], github.requests) == (False, "fail", [])
    assert job.results["comparison"]["changes"][0]["base_status"] == "pass"


def test_a_comment_that_cannot_be_posted_does_not_fail_the_job(story, github):
    github.locked = True
    job = pull_request(story, github, story.origin.commit({"other.txt": ""}, story.old)).run()
    assert (job.passed, job.outputs["status"], job.outputs["comment-url"]) == (True, "pass", "")
    assert "locked" in job.commands[0]


def test_committed_cache_entries_cannot_fake_a_pass(story, github):
    def without_leftovers(fields):
        return fields | {"leftovers": [], "steps": []} if "leftovers" in fields else fields

    story.origin.git("checkout", "--detach", story.head)
    cache = shutil.copytree(list(story.pull.caches.values())[-1], story.origin.path / ".lowercheck_cache")
    store = Store(cache)
    for name in (entry.relative_to(cache).with_suffix("").as_posix() for entry in cache.rglob("*.json")):
        store.write(name, json.loads(json.dumps(store.read(name, object)), object_hook=without_leftovers))
    job = pull_request(story, github, story.origin.commit({}), caches=story.push.caches)

    believed = subprocess.run(
        [sys.executable, "-P", "-m", "lowercheck"], cwd=job.workspace, env=own_environment()
    )
    assert believed.returncode == 0, "the entries would not fool a plain run, so this test shows nothing"
    assert (job.run().passed, job.outputs["status"]) == (False, "fail")


def test_shards_give_one_verdict_and_a_missing_one_is_never_a_pass(story, github):
    cache = list(story.pull.caches.values())[-1]

    def run(attempt=1, **inputs):
        job = pull_request(story, github, story.head)
        job.environment["GITHUB_RUN_ATTEMPT"] = str(attempt)
        (key,) = {key.partition("-cache-")[0] for key in job.caches if "-cache-" in key}
        job.caches |= {f"{key}-shard-{index}-of-2-cache-0": cache for index in (1, 2)}
        return job.run(**inputs)

    empty = run(shard="2/2")
    assert (empty.passed, empty.results["results"], github.writes) == (True, [], [])
    incomplete = run(mode="merge")
    assert (incomplete.passed, incomplete.outputs["status"]) == (False, "error")
    assert "shard 1/2 is missing" in github.bodies[0]

    assert not run(shard="1/2").passed
    merged = run(mode="merge")
    assert (merged.passed, merged.outputs["status"], len(merged.commands)) == (False, "fail", 1)
    assert [change["kind"] for change in merged.results["comparison"]["changes"]] == ["changed"]
    assert github.writes == ["POST", "PATCH"]
    assert "aten.topk.default" in github.bodies[0]

    assert not run(attempt=10, shard="2/2", args="--no-such-option").passed
    github.artifacts.reverse()  # ids are not given out in order
    assert run(attempt=10, mode="merge").outputs["status"] == "error"
    assert "shard 2/2 is missing" in github.bodies[0]


def test_a_shard_that_cannot_upload_fails(story, github):
    job = pull_request(story, github, story.head)
    job.uploads_fail = True
    assert (job.run(shard="2/2").passed, job.outputs["status"]) == (False, "pass")


def push_again(story, github, before="0" * 40):
    caches = dict(story.push.caches)
    payload = events.push(before)
    return Job(github, story.folder, "push", payload, commit=story.base, origin=story.origin, caches=caches)


def test_running_a_commit_again_renews_its_saved_results(story, github):
    again = push_again(story, github).run()
    saved = json.loads(list(again.caches.values())[-1].read_bytes())
    saved["results"][0]["partitions"] = 7
    list(again.caches.values())[-1].write_text(json.dumps(saved))
    job = pull_request(story, github, story.origin.commit({"b.txt": ""}, story.old), caches=again.caches)
    (change,) = job.run().results["comparison"]["changes"]
    assert change["trend"] == "better"


def test_fail_on_worse_stops_a_change_that_passes(story, github):
    files = {"lowercheck.yaml": CONFIG + "    allow: [aten.topk.default]\n"}
    job = pull_request(story, github, story.origin.commit(files, story.head)).run(**WORSE)
    assert (job.passed, job.outputs["status"], job.outputs["failed"]) == (False, "fail", "0")
    assert "worse than its base" in github.bodies[0]


@pytest.mark.parametrize("before", ["0" * 40, "1" * 40], ids=["a first push", "a lost commit"])
def test_fail_on_worse_does_not_pass_without_a_base(story, github, before):
    job = push_again(story, github, before).run(**WORSE)
    assert (job.passed, job.outputs["status"]) == (False, "fail")
    assert "no base to compare with" in job.commands[0]
    assert "could not be fully compared" in job.summary


def test_a_container_job_has_its_base_under_the_runners_folder(story, github, tmp_path):
    old = story.origin.commit(
        {"ranker.py": f"{CLEAN}open({str(tmp_path / 'at')!r}, 'w').write(__file__)"}, story.base
    )
    same = story.origin.commit({"ranker.py": CLEAN}, old)
    caches = dict(story.push.caches)
    job = Job(github, story.folder, "push", events.push(old), commit=same, origin=story.origin, caches=caches)
    (tmp_path / "gitconfig").write_text(f"[safe]\ndirectory = {story.origin.path}/.git\n")
    job.environment |= {
        "GIT_TEST_ASSUME_DIFFERENT_OWNER": "1",
        "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"),
    }
    assert subprocess.run(["git", "status"], cwd=job.workspace, env=job.environment).returncode
    assert job.run(**WORSE).passed
    assert (job.results["commit"], job.results["comparison"]["source"]) == (same, "lowered")
    assert (tmp_path / "at").read_text().startswith(str(job.temp))


def test_a_fork_gets_its_comment_from_a_job_without_torch(story, github, wheelhouse, tmp_path):
    github.read_only = True
    checked = pull_request(story, github, story.head, source=events.FORK).run()
    assert (checked.outputs["status"], github.comments) == ("fail", [])
    assert "`mode: comment`" in checked.commands[-1]

    github.read_only = False
    github.pulls = [events.pull(head=story.head, source=events.FORK)]
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    relay = Job(github, tmp_path, "workflow_run", events.workflow_run(run=3, head=story.head), run=4)
    relay.environment |= wheels.offline(wheelhouse) | {
        "GITHUB_ACTION_PATH": str(copy_action(tmp_path / "action"))
    }
    assert relay.run(mode="comment", python=str(tmp_path / "bare/bin/python")).passed
    (body,) = github.bodies
    assert "aten.topk.default" in body and "the fork's own code" in body
    installed = {path.name.partition("-")[0] for path in relay.temp.rglob("*.dist-info")}
    assert installed & {"lowercheck", "torch", "executorch"} == {"lowercheck"}
