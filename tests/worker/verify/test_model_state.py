import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from lowercheck.worker.verify.model_state import ModelState

# With what a program would forget.
CHANGES = {
    "model.kept.add_(1)": None,
    "model.kept = model.kept + 1": None,
    "model.plain = model.plain + 1": "self.plain",
    "model.history.append(1)": "self.history",
    "model.inner.steps += 1": "self.inner.steps",
    "model.inner.new = torch.ones(1)": "self.inner.new",
    "model.cache['key'] = 2": "self.cache.key",
}


def contents(model):
    plain = (model.history, model.inner.steps, hasattr(model.inner, "new"), model.cache)
    return repr((model.kept, model.plain, plain))


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(sorted(CHANGES))))
def test_changes_are_named_and_undone(changes):
    model = torch.nn.Module()
    model.register_buffer("kept", torch.ones(2))
    model.plain, model.history, model.cache, model.inner = torch.ones(2), [], {}, torch.nn.Module()
    model.inner.steps = 0
    before, state = contents(model), ModelState([model])
    for change in changes:
        exec(change)
    assert set(state.changed_attributes()) == {CHANGES[change] for change in changes} - {None}
    assert bool(state.changed_tensors()) == any("kept" in change for change in changes)
    state.restore()
    assert contents(model) == before
