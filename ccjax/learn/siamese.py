"""The online siamese network of Voiron, Benoit, Lambert and Ionescu.

Each round trains on the pairs that have become known since the last. The paper names no optimiser,
and its training blew up after 10,000 pairs. Adam on clipped gradients of a loss whose root has a
floor does not.
"""

import logging
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from ccjax.base import progress
from ccjax.constraints import Links, contract
from ccjax.constraints.colouring import adjacency
from ccjax.encoders.weights import Variables
from ccjax.geometry.distances import normalise
from ccjax.geometry.padding import pad
from ccjax.learn.losses import contrastive_terms
from ccjax.state import State

_log = logging.getLogger(__name__)

BATCH_SIZE = 20  # The paper's b.
# The top of the paper's range for a. Propagation can bring far more pairs, and those are sampled.
_MOST_BATCHES = 100
_HELD_OUT_SHARE = 0.1
_MARGIN = 1.0
_MOST_ITEMS_PAIRED = 2000
_EMBEDDED_AT_ONCE = 256
_OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(1e-3))


class Tower(nn.Module):
    """Four convolutions along the features, and a projection on the plane."""

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = x[..., None]
        for stride in (1, 3, 1, 3):
            x = nn.relu(nn.Conv(50, (3,), stride, kernel_init=nn.initializers.he_normal())(x))
        return nn.Dense(2)(x.reshape(len(x), -1))


class Weights(NamedTuple):
    parameters: Any
    optimiser: optax.OptState


class Siamese:
    """A tower and its schedule.

    Args:
      features: (n, d).
      seed: for the first weights and the order of pairs.
      n_batches: the paper's a: a round needs a * b new pairs.
      n_epochs: the most passes over them. Half as many without a lower loss end the round.

    Attributes:
      weights: the tower's, and the optimiser's state.
      outcomes: "kept" or "overfitted" for each round so far.
    """

    def __init__(
        self, features: np.ndarray, seed: int = 0, n_batches: int = 20, n_epochs: int = 20
    ) -> None:
        self._inputs = _standardised(features, *normalise(features)[1:])
        self._rng = np.random.default_rng(seed)
        self._n_batches, self._n_epochs = n_batches, n_epochs
        self.weights = _initial(jax.random.key(seed), self._inputs[:1])
        self.outcomes: list[str] = []

    def train(self, pairs: np.ndarray, same: np.ndarray) -> bool:
        """Runs a round on new `pairs` (m, 2), and returns False if they are too few for one.

        A round that raises the loss on a held-out tenth of them is undone.
        """
        if len(pairs) < self._n_batches * BATCH_SIZE:
            return False
        n_batches = min(len(pairs) // BATCH_SIZE, _MOST_BATCHES)
        chosen = self._rng.permutation(len(pairs))[: n_batches * BATCH_SIZE]
        n_held_out = max(round(_HELD_OUT_SHARE * n_batches), 1) * BATCH_SIZE
        held_out, taught = chosen[:n_held_out], chosen[n_held_out:]

        def batches(rows: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
            return [(self._inputs[pairs[b]], same[b]) for b in rows.reshape(-1, BATCH_SIZE)]

        def test(weights: Weights) -> float:
            return sum(float(pair_loss(weights.parameters, *b)) for b in batches(held_out))

        weights, losses = self.weights, []
        for epoch in progress.bar("Learning", range(self._n_epochs), unit="epoch"):
            losses.append(0.0)
            for batch in batches(self._rng.permutation(taught)):
                weights, loss = _step(weights, *batch)
                losses[-1] += float(loss)
            if epoch - np.argmin(losses) >= self._n_epochs / 2:
                break
        if test(weights) <= test(self.weights):
            self.weights = weights
            self.outcomes.append("kept")
        else:
            _log.info("The siamese network overfitted its new pairs, so this round is skipped.")
            self.outcomes.append("overfitted")
        return True

    def embedding(self) -> np.ndarray:
        """(n, 2) every item's place in the plane."""
        return _places(self.weights.parameters, self._inputs)


class SiameseLearner:
    """The network as the loop's learner, trained on all that the answers imply.

    Its weights hold the inputs' units, and the constraints that it has been taught.
    """

    def train(self, state: State, weights: Variables | None) -> Variables | None:
        network = Siamese(state.inputs, int(state.rng.integers(2**32)))
        links, taught = state.constraints.links(), contract(len(state.inputs))
        if weights:
            network.weights = _unpacked(weights, network.weights)
            if len(weights["taught"]["group_of"]) == len(state.inputs):
                taught = Links(**weights["taught"])
        if not network.train(*new_pairs(links, taught, state.rng)):
            return None
        if network.outcomes[-1] != "kept":
            return weights and weights | {"taught": links._asdict()}
        _, centre, scale = normalise(state.inputs)
        leaves = enumerate(jax.device_get(jax.tree.leaves(network.weights)))
        return {
            "network": {str(at): leaf for at, leaf in leaves},
            "units": {"centre": centre, "scale": np.full(1, scale)},
            "taught": links._asdict(),
        }

    def transform(self, inputs: np.ndarray, weights: Variables) -> np.ndarray:
        points = _standardised(inputs, **weights["units"])
        template = jax.eval_shape(_initial, jax.random.key(0), points[:1])
        return _places(_unpacked(weights, template).parameters, points)


def _standardised(features: np.ndarray, centre: np.ndarray, scale: Any) -> np.ndarray:
    return ((features - centre) / scale * features.shape[1] ** 0.5).astype(np.float32)


def _unpacked(weights: Variables, template: Weights) -> Weights:
    like, tree = jax.tree.flatten(template)
    leaves = (weights["network"][str(at)].reshape(leaf.shape) for at, leaf in enumerate(like))
    return jax.tree.unflatten(tree, leaves)


def _places(parameters: Any, inputs: np.ndarray) -> np.ndarray:
    size = _EMBEDDED_AT_ONCE
    blocks = (pad(inputs[start : start + size], size) for start in range(0, len(inputs), size))
    return np.concatenate([_embed(parameters, block) for block in blocks])[: len(inputs)]


def new_pairs(now: Links, before: Links, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The pairs (m, 2) that `now` settles and `before` did not, and whether each is the same.

    They number the square of the items that answers mention, so many of those are sampled.
    """
    mentioned = np.bincount(now.group_of) > 1
    mentioned[now.apart] = True
    items = rng.permutation(np.flatnonzero(mentioned[now.group_of]))[:_MOST_ITEMS_PAIRED]

    def relations(links: Links) -> np.ndarray:
        groups = links.group_of[items]
        apart = adjacency(links.apart, links.n_groups).astype(np.int8)[groups][:, groups]
        return np.subtract(groups[:, None] == groups, apart.toarray())

    known = relations(now)
    a, b = np.nonzero(np.triu((known != 0) & (known != relations(before)), 1))
    return np.stack([items[a], items[b]], axis=1), known[a, b] > 0


@jax.jit
def pair_loss(parameters: Any, pairs: jax.Array, same: jax.Array) -> jax.Array:
    """The paper's equation 1, for the features of b pairs (b, 2, d)."""
    places: Any = Tower().apply(parameters, pairs.reshape(-1, pairs.shape[-1]))
    squares = jnp.sum((places[::2] - places[1::2]) ** 2, axis=1)
    return contrastive_terms(squares, same, _MARGIN).mean() / 2


@jax.jit
def _initial(key: jax.Array, example: jax.Array) -> Weights:
    parameters = Tower().init(key, example)
    return Weights(parameters, _OPTIMISER.init(parameters))


@jax.jit
def _step(weights: Weights, pairs: jax.Array, same: jax.Array) -> tuple[Weights, jax.Array]:
    loss, gradients = jax.value_and_grad(pair_loss)(weights.parameters, pairs, same)
    updates, optimiser = _OPTIMISER.update(gradients, weights.optimiser)
    return Weights(optax.apply_updates(weights.parameters, updates), optimiser), loss


_embed = jax.jit(Tower().apply)
