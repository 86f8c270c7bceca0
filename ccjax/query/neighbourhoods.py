"""What NPU, MinMax and Explore and Consolidate share: items are placed in neighbourhoods.

A neighbourhood is a must-link group that is known to differ from every other neighbourhood. An item
is compared with them in turn, until it joins one or has become one itself.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from ccjax.geometry.distances import map_distances
from ccjax.geometry.padding import capacity, pad
from ccjax.state import State

Neighbourhoods = Sequence[Sequence[int]]


def neighbourhoods(state: State) -> Neighbourhoods:
    """The members of each, the largest first. Before any answer, a random item is the only one."""
    constraints, found = state.constraints, list[int]()
    for group in sorted(constraints.groups, key=lambda group: -len(constraints.groups[group])):
        if all(other in constraints.rivals(group) for other in found):
            found.append(group)
    first = int(np.random.default_rng(state.seed).integers(len(state.features)))
    return [constraints.groups[group] for group in found] or [[first]]


def placing(
    state: State,
    found: Neighbourhoods,
    items: Iterable[int],
    closeness_fn: Callable[[int], np.ndarray],
) -> Iterator[tuple[int, int]]:
    """The pairs that place `items`, after the one that the last answer left unplaced.

    Args:
      state: The loop.
      found: The neighbourhoods.
      items: The most wanted first.
      closeness_fn: An item's score for each neighbourhood. The highest is tried first.
    """
    placed = {item for members in found for item in members}
    begun = [answer.i for answer in state.answers[-1:] if answer.same is False]
    for batch in (begun, items):
        for item in (int(item) for item in batch if item not in placed):
            for at in np.argsort(-closeness_fn(item), kind="stable"):
                yield item, found[at][0]


def furthest_first(state: State, anchors: Sequence[int]) -> Iterator[int]:
    """All items, first the one that lies furthest from its nearest anchor."""
    padded = pad(np.array(anchors), capacity(len(anchors), 64, growth=4), fill=anchors[0])
    yield from np.argsort(-np.asarray(_gaps(state.points, padded)), kind="stable")


@jax.jit
def _gaps(points: jax.Array, anchors: jax.Array) -> jax.Array:
    return map_distances(jnp.min, points, points[anchors])
