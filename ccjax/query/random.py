"""Random pairs, the baseline of both papers."""

from collections.abc import Iterator
from itertools import combinations

from ccjax.state import State

_BLIND_DRAWS = 200


def random_pairs(state: State) -> Iterator[tuple[int, int]]:
    """Yields uniformly random pairs, and once those keep being known, every pair left."""
    rng, constraints = state.rng, state.constraints
    yield from rng.integers(len(state.features), size=(_BLIND_DRAWS, 2)).tolist()
    order = rng.permutation(len(state.features)).tolist()
    yield from combinations({constraints.group_of(item): item for item in order}.values(), 2)
