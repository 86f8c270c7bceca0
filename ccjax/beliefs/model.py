"""Class probabilities from a Gaussian process on the answered items."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from ccjax.beliefs.space import Space, build
from ccjax.constraints import Answer, Constraints
from ccjax.geometry.padding import capacity, pad


@jax.jit
def _regress(kernel: jax.Array, anchors: jax.Array, targets: jax.Array) -> jax.Array:
    real = targets.any(axis=1)
    rows = kernel[anchors] * real[:, None]
    gram = rows[:, anchors] * real + 0.05 * jnp.eye(len(anchors))
    fitted = jnp.maximum(rows.T @ jax.scipy.linalg.solve(gram, targets, assume_a="pos"), 0) + 1e-6
    scores = fitted / fitted.sum(axis=1, keepdims=True) / 0.15
    return jax.nn.softmax(jnp.where(targets.any(axis=0), scores, -jnp.inf))


class Beliefs:
    def __init__(self, space: Space, constraints: Constraints, answers: Sequence[Answer]) -> None:
        self.space, self.constraints = space, constraints
        hubs = list(dict.fromkeys(map(constraints.group_of, space.seeds)))
        for group in constraints.groups:
            refusals = len(constraints.rivals(group).keys() & hubs)
            if group not in hubs and refusals >= min(3, len(hubs)):
                hubs.append(group)
        self.hubs = hubs
        placed = [(i, c) for c, hub in enumerate(hubs) for i in constraints.groups.get(hub, [hub])]
        self.anchors, columns = np.array(placed).T
        size = capacity(len(placed), 128, 4)
        targets = pad(np.eye(len(hubs), dtype=np.float32)[columns], size, capacity(len(hubs), 32))
        chances = _regress(space.kernel, pad(space.home[self.anchors], size), targets)
        self.chances = np.array(chances)[:, : len(hubs)]
        self.chances[space.home[self.anchors]] = np.eye(len(hubs))[columns]
        self.labels = self.chances.argmax(axis=1)[space.home]
        self.labels[self.anchors] = columns
        self.n_clusters = len(hubs)

    def chance_of_same(self, pairs: np.ndarray) -> np.ndarray:
        return self.chances[self.space.home[pairs]].prod(axis=1).sum(axis=1)

    def confidence(self, labels: np.ndarray) -> np.ndarray:
        return self.chances.max(axis=1)[self.space.home]


def refit(beliefs: Beliefs, features: np.ndarray | None) -> Space:
    space = beliefs.space
    if features is None:
        return space
    return build(features, space.items, len(space.seeds))._replace(seeds=space.seeds)
