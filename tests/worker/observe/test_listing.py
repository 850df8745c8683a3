from hypothesis import given, settings
from hypothesis import strategies as st

from lowercheck.worker.observe.listing import diff
from lowercheck.worker.observe.snapshot import Form, Op, Snapshot


def graph(calls, first_key):
    """`calls` are (name, operator, names of the inputs). A retrace gives every op a new key."""
    keys = {name: first_key + index for index, name in enumerate(["x", *(call[0] for call in calls)])}
    ops = [Op(first_key, "input", Form("input", "0", None, None, None), None, (), {}, [])]
    for name, operator, inputs in calls:
        form = Form(f"aten.{operator}.default", ", ".join("%" * len(inputs)), None, None, None)
        ops.append(Op(keys[name], "call_function", form, None, (), {}, [keys[each] for each in inputs]))
    return Snapshot(ops, None)


def chain(operators, first_key):
    calls = [(index, name, [index - 1 if index else "x"]) for index, name in enumerate(operators)]
    return graph(calls, first_key)


def changes(before, after):
    return [line for line in diff(before, after).splitlines() if line[0] in "+-"]


def test_a_call_that_only_moved_is_no_change():
    a, b = ("a", "relu", ["x"]), ("b", "tanh", ["x"])
    before, after = graph([a, b, ("c", "add", "ab")], 0), graph([b, a, ("c", "mul", "ab")], 100)
    assert changes(before, after) == [
        "- add = aten.add.default(relu, tanh)",
        "+ mul = aten.mul.default(relu, tanh)",
    ]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.sampled_from(["relu", "tanh", "exp"]), min_size=1, max_size=30), st.data())
def test_a_replaced_call_renames_nothing_after_it(operators, data):
    index = data.draw(st.integers(0, len(operators) - 1))
    after = [*operators[:index], "sin", "cos", *operators[index + 1 :]]
    assert len(changes(chain(operators, 0), chain(after, 100))) <= 7


def test_a_change_in_each_of_many_like_layers():
    layer = ["linear", "relu", "view", "add", "view", "tanh", "view", "mul", "view"]
    before, after = chain([*layer, "gelu"] * 200, 0), chain([*layer, "erf", "exp"] * 200, 10_000)
    assert (
        len(changes(before, after)) == 200 * 5 - 2
    )  # the call, its parts, and the next one before and after
