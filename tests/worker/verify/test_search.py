from hypothesis import given, settings
from hypothesis import strategies as st

from lowercheck.worker.verify.interpreter import Unrunnable
from lowercheck.worker.verify.search import Checkpoint, first_wrong


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.booleans(), min_size=1, max_size=30), st.integers(0, 29))
def test_the_search_narrows_to_the_graphs_that_cannot_run(runnable, culprit):
    culprit %= len(runnable)

    def point(index):
        def run():
            if not runnable[index]:
                raise Unrunnable
            return index < culprit

        return Checkpoint(str(index), run)

    positions = range(len(runnable))
    span = positions[first_wrong(list(map(point, positions)), bool)]
    assert culprit in span
    assert not any(runnable[index] for index in span[:-1])
