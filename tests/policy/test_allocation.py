from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st
from tests.policy.builders import seeded

from lowercheck.policy.allocation import allocate


def test_a_wide_supplier_makes_way_for_a_narrow_one():
    assert allocate([1, 1], [[0, 1], [0]], [1, 1]) == [{1: 1}, {0: 1}]


@seeded
@given(
    st.lists(st.tuples(st.integers(0, 4), st.lists(st.integers(0, 3), unique=True)), max_size=6),
    st.lists(st.integers(1, 4), min_size=4, max_size=4),
)
def test_gives_as_much_as_the_smallest_cut_lets_through(suppliers, demands):
    capacities, covers = [one[0] for one in suppliers], [one[1] for one in suppliers]
    shares = allocate(capacities, covers, demands)

    for demand, share in enumerate(shares):
        assert sum(share.values()) <= demands[demand]
        assert all(demand in covers[supplier] and amount > 0 for supplier, amount in share.items())
    for supplier, capacity in enumerate(capacities):
        assert sum(share.get(supplier, 0) for share in shares) <= capacity
    cuts = (
        sum(demands[demand] for demand in cut)
        + sum(capacity for capacity, covered in suppliers if not set(covered) <= set(cut))
        for size in range(5)
        for cut in combinations(range(4), size)
    )
    assert sum(sum(share.values()) for share in shares) == min(cuts)
