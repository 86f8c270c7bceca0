"""Normalised point-based uncertainty (Xiong, Azimi and Fern 2014).

A random forest learns the present clusters. The share of its trees in which two items reach one
leaf is their similarity, and an item's mean similarity to a neighbourhood is its chance of it.
"""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
import sklearn
from sklearn.tree import DecisionTreeRegressor

from ccjax.geometry.padding import capacity, pad
from ccjax.query.neighbourhoods import Neighbourhoods, neighbourhoods, placing
from ccjax.state import State

_TREES = 50
_MOST_DRAWN = 4096


def npu(state: State) -> Iterator[tuple[int, int]]:
    """The item whose neighbourhood is least sure, for each question that it is expected to cost."""
    found = neighbourhoods(state)
    if len(found) == 1:
        return placing(state, found, state.rng.permutation(len(state.points)), lambda _: np.ones(1))
    leaves = forest_leaves(state.points, state.clustering.labels, state.rng)
    chances, worth = map(np.asarray, uncertainty(leaves, *memberships(found, len(state.points))))
    items = np.argsort(-worth, kind="stable")
    return placing(state, found, items, lambda item: chances[item, : len(found)])


def forest_leaves(points: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(trees, n) the leaf that each item reaches, as a number below 2n.

    On small data, `RandomForestClassifier` spends most of its time checking each tree's input.
    A regressor checks less, and its squared error on one-hot labels is the Gini impurity.
    """
    n_items, leaves = len(points), []
    one_hot = (labels[:, None] == np.unique(labels)).astype(float)
    tree = DecisionTreeRegressor(
        max_features="sqrt", random_state=np.random.RandomState(rng.integers(2**31))
    )
    with sklearn.config_context(skip_parameter_validation=True):
        for drawn in rng.integers(n_items, size=(_TREES, min(n_items, _MOST_DRAWN))):
            leaves.append(
                tree.fit(points[drawn], one_hot[drawn], check_input=False).tree_.apply(points)
            )
    return np.array(leaves, np.int32)


def memberships(found: Neighbourhoods, n_items: int) -> tuple[np.ndarray, np.ndarray]:
    """(n,) each item's neighbourhood or a number that none has, and their padded sizes."""
    sizes = pad(np.array([len(members) for members in found], np.float32), capacity(len(found)))
    place = np.full(n_items, len(sizes), np.int32)
    for at, members in enumerate(found):
        place[[*members]] = at
    return place, sizes


@jax.jit
def uncertainty(
    leaves: jax.Array, place: jax.Array, sizes: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Each item's chances of the neighbourhoods, and their entropy over the expected questions."""

    def add_tree(shared: jax.Array, leaf: jax.Array) -> tuple[jax.Array, None]:
        counts = jnp.zeros((2 * len(leaf), len(sizes)), sizes.dtype)
        return shared + counts.at[leaf, place].add(1, mode="drop")[leaf], None

    shared, _ = jax.lax.scan(add_tree, jnp.zeros((len(place), len(sizes)), sizes.dtype), leaves)
    similarity = shared / jnp.maximum(sizes, 1)
    similarity = jnp.where(similarity.any(axis=1, keepdims=True), similarity, sizes > 0)
    chances = similarity / similarity.sum(axis=1, keepdims=True)
    n_questions = jnp.sum(-jnp.sort(-chances, axis=1) * jnp.arange(1, len(sizes) + 1), axis=1)
    return chances, jax.scipy.special.entr(chances).sum(axis=1) / n_questions
