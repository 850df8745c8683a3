import threading
import time

import pytest

from lowercheck.run.schedule import Job, Schedule


def test_one_worker_builds_no_model_ahead():
    order = []

    def job(name, cost=0, following=()):
        return Job(lambda: order.append(name) or list(following), cost)

    builds = [job("a", following=[job("a1", 1), job("a9", 9)]), job("b", following=[job("b5", 5)])]
    Schedule(builds, lambda: 2**40).run(1, lambda: None)
    assert order == ["a", "a9", "a1", "b", "b5"]


@pytest.mark.parametrize(("megabytes", "least", "most"), [(100, 6, 8), (1000, 1, 3)])
def test_models_wait_only_as_far_as_they_are_small(megabytes, least, most):
    alive, peaks = [], []

    def build():
        alive.append(1)
        peaks.append(len(alive))
        return [Job(lambda: alive.pop() and [], held=megabytes * 2**20)]

    Schedule([Job(build) for _ in range(30)], lambda: 2**40).run(2, lambda: None)
    assert least <= max(peaks) <= most


@pytest.mark.parametrize(("memory", "most"), [(5, 1), (25, 2), (1000, 4)])
def test_jobs_run_together_only_as_far_as_memory_allows(memory, most):
    running, peaks, enough = [], [], threading.Event()

    def work():
        running.append(1)
        peaks.append(len(running))
        if len(running) == most:
            enough.set()
        enough.wait(10)
        time.sleep(0.02)
        running.pop()
        return []

    Schedule([Job(work, memory=10) for _ in range(6)], lambda: memory).run(4, lambda: None)
    assert (max(peaks), len(peaks)) == (most, 6)


def test_an_exception_stops_the_other_jobs():
    aborted = threading.Event()
    jobs = [Job(lambda: aborted.wait(60) and []), Job(lambda: 1 / 0)]
    with pytest.raises(ZeroDivisionError):
        Schedule(jobs, lambda: 2**40).run(2, aborted.set)
    assert aborted.is_set()
