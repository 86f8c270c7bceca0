"""The default selector."""

from collections.abc import Iterator

import numpy as np

from ccjax.state import State


def most_useful(state: State) -> Iterator[tuple[int, int]]:
    beliefs = state.beliefs
    space, hubs = beliefs.space, beliefs.hubs
    chances = beliefs.chances[: len(space.items)]
    if len(hubs) > (state.n_clusters or 0):
        centres = chances.T @ space.factor
        centres /= np.linalg.norm(centres, axis=1, keepdims=True)
        order = np.argsort(-centres @ centres.T, axis=None)[: 5 * len(hubs)]
        yield from ((hubs[a], hubs[b]) for a, b in zip(*np.divmod(order, len(hubs)), strict=True))
    doubt = 1 - chances.max(axis=1) + 2 / (2 + state.n_answers)
    unsure = {item for a in state.answers if a.same is None for item in a[:2]}
    for row in np.argsort(-doubt * np.linalg.norm(space.factor, axis=1)):
        if space.items[row] not in unsure:
            yield from ((space.items[row], hubs[column]) for column in np.argsort(-chances[row]))
