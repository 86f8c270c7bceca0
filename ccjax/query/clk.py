"""The thesis's selector under its CLK limit."""

from collections import Counter
from collections.abc import Iterator

from ccjax.query.nearest_furthest import nearest_furthest
from ccjax.state import State


def within_clk_limit(state: State) -> Iterator[tuple[int, int]]:
    """Nearest and furthest, leaving alone any item that already has k - 1 cannot-links.

    The thesis needs the limit to keep greedy assignment from dead ends. The clusterers here do
    not, so it serves only to rerun Algorithm 8 as published.
    """
    refusals = Counter(
        item for answer in state.constraints.answers if not answer.same for item in answer[:2]
    )
    limit = state.cluster_count - 1
    return (pair for pair in nearest_furthest(state) if all(refusals[i] < limit for i in pair))
