"""How much each of an encoder's stages should count, judging by the answers.

The last stage knows the objects that the network was trained on. Earlier ones know colour, texture
and shape, which are often what a person means: satellite images and clothes sort far better there.
"""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.scipy import linalg

from ccjax.base import blas
from ccjax.geometry.distances import squared_distances
from ccjax.geometry.padding import capacity, pad
from ccjax.state import State

_MOST_ITEMS = 512
_NOISE = 0.05
_PRIOR_DEVIATION = 1.5  # Of the logarithm of a share.
_PARTNERS_FREEDOM = 0.25
_STEPS, _STEP_SIZE = 50, 0.2
_LEAST_SHARE = 0.02


def evidence(state: State) -> tuple[np.ndarray, np.ndarray]:
    """A bounded sample of the items that answers mention, and their clusters."""
    items = np.array(sorted(item for group in state.constraints.groups.values() for item in group))
    items = state.rng.permutation(items.astype(int))[:_MOST_ITEMS]
    return items, state.clustering.labels[items]


def prior(start: np.ndarray, early_share: float) -> np.ndarray:
    """The views' shares before any answer. Those that `start` leaves out are earlier stages."""
    ramp = np.cumsum(start == 0) * (start == 0) + (start == 0)
    if not ramp.any():
        return start
    return early_share * ramp / ramp.sum() + (1 - early_share) * start


@blas.one_thread()
def weigh(
    views: Sequence[np.ndarray], labels: np.ndarray, prior: np.ndarray, n_partners: int = 1
) -> np.ndarray:
    """The (v,) shares of variance under which the views best predict the labels.

    Args:
      views: Each view's (m, d) centred features, of about unit mean square norm.
      labels: (m,) clusters, at least two.
      prior: (v,) their shares before any evidence.
      n_partners: So many views at the end complement each other, as a clip's do. They gain and
        lose mostly together.
    """
    size = capacity(len(labels), 128)
    padded = [pad(view.astype(np.float32), size) for view in views]
    shares = _likeliest(
        padded, pad(labels, size, fill=-1), len(set(labels)), prior.astype(np.float32), n_partners
    )
    # Squared, since even a minor share of an unsuitable stage misleads the neighbour graph.
    shares = np.where(np.isfinite(shares).all(), shares, prior)
    totals = np.append(shares[:-n_partners], [shares[-n_partners:].sum()] * n_partners)
    shares = shares * totals * (totals**2 >= _LEAST_SHARE * (shares * totals).sum())
    return shares / shares.sum()


def surprise(kernel: jax.Array, labels: jax.Array, n_labels: int) -> jax.Array:
    """Minus the log-likelihood of centred one-hot labels, up to a constant.

    The model is a Gaussian process with the (m, m) `kernel` at its best scale. This sums how badly
    each item is predicted from those before it, so none need be held out. Padding has the label -1.
    """
    real = labels >= 0
    both, identity = real & real[:, None], jnp.eye(len(labels))
    same = both * (labels == labels[:, None])
    same = both * (same - same.sum(axis=0) / real.sum())
    products = both * (same - same.sum(axis=1, keepdims=True) / real.sum())
    factor = linalg.cholesky(jnp.where(both, kernel, identity), lower=True)
    misfit = jnp.trace(linalg.cho_solve((factor, True), products))
    return (n_labels - 1) * (real.sum() * jnp.log(misfit) / 2 + jnp.log(jnp.diag(factor)).sum())


@functools.partial(jax.jit, static_argnames="n_partners")
def _likeliest(
    views: Sequence[jax.Array], labels: jax.Array, n_labels: int, prior: jax.Array, n_partners: int
) -> jax.Array:
    distances = jnp.stack([squared_distances(view, view) for view in views])

    def shares_of(departures: jax.Array) -> jax.Array:
        common = departures[-n_partners:].mean()
        own = common + _PARTNERS_FREEDOM * (departures[-n_partners:] - common)
        return jax.nn.softmax(jnp.log(prior) + departures.at[-n_partners:].set(own))

    def objective(logs: jax.Array) -> jax.Array:
        departures, (sharpness, noise) = logs[:-2], jnp.exp(logs[-2:])
        shares = shares_of(departures)
        kernel = jnp.exp(-sharpness * (shares[:, None, None] * distances).sum(axis=0) / 2)
        kernel += _NOISE * noise * jnp.eye(len(labels))
        penalty = jnp.sum((departures / _PRIOR_DEVIATION) ** 2) + jnp.sum(logs[-2:] ** 2)
        return surprise(kernel, labels, n_labels) + penalty / 2

    optimiser = optax.adam(optax.cosine_decay_schedule(_STEP_SIZE, _STEPS), b1=0.7, b2=0.9)

    def descend(
        _: int, carry: tuple[jax.Array, optax.OptState]
    ) -> tuple[jax.Array, optax.OptState]:
        logs, state = carry
        update, state = optimiser.update(jax.grad(objective)(logs), state)
        return logs + jnp.asarray(update), state

    start = jnp.zeros(len(prior) + 2)
    logs, _ = jax.lax.fori_loop(0, _STEPS, descend, (start, optimiser.init(start)))
    return shares_of(logs[:-2])
