"""k-means that keeps every constraint (COP-KMeans), or pays for the given pairs that it breaks."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse
from sklearn.cluster import kmeans_plusplus

from ccjax.base import progress
from ccjax.cluster.assign import (
    Rivals,
    cost_of,
    feasible_labels,
    fill_empty,
    pack,
    padded_shape,
    reassign,
)
from ccjax.cluster.precision import squares
from ccjax.constraints import Links, contract
from ccjax.geometry.padding import capacity, pad

# Beyond this many groups, the starts compete on a sample and only the best sees everything.
_MOST_STARTED = 20_000
# Each start's k-means++ sees this many groups, or a hundred for each cluster.
_MOST_SEEDED = 4096
# Of the mean squared distance that centres move, over the features' variance, as in scikit-learn.
_TOLERANCE = 1e-4
# Of the loss. Two centres that share a blob drift round it for many steps and gain next to nothing.
_LEAST_GAIN = 1e-6


class Means(NamedTuple):
    """A fitted clustering.

    Attributes:
      labels: (n,) each item's cluster.
      centres: (k, d).
      losses: summed squared distances, and any penalties, after each iteration.
      converged: False if `max_iter` ended the fit.
    """

    labels: np.ndarray
    centres: np.ndarray
    losses: np.ndarray
    converged: bool


class Step(NamedTuple):
    """One iteration: the old labels' centres, new labels, and what each row pays."""

    centres: jax.Array
    labels: jax.Array
    paid: jax.Array


class Springs(NamedTuple):
    """Soft constraints: `edges` (e, 2) between items, and what each pays (e,) if they part.

    A cannot-link has a negative price, and padding none.
    """

    edges: jax.Array
    prices: jax.Array


def kmeans(
    points: np.ndarray,
    links: Links,
    n_clusters: int,
    rng: np.random.Generator,
    *,
    weights: np.ndarray | None = None,
    start: np.ndarray | None = None,
    witness: np.ndarray | None = None,
    n_init: int = 1,
    max_iter: int = 300,
) -> Means:
    """Clusters normalised `points` (n, d) around means, keeping every constraint.

    Args:
      points: see `precision.points_of`.
      links: the constraints, with at least `n_clusters` groups.
      n_clusters: k. No cluster is empty.
      rng: seeds k-means++.
      weights: (n,) positive, and about 1.
      start: (k, d) centres to continue from, in place of `n_init` fresh starts.
      witness: (groups,) labels that keep the constraints, likewise.
      n_init: the number of starts, of which the best is kept.
      max_iter: the most iterations of each.

    Raises:
      InconsistentConstraints, SearchGaveUp: see `assign`.
    """
    n_sampled = max(_MOST_STARTED, 10 * n_clusters)
    if start is None and witness is None and links.n_groups > n_sampled:
        shares = None if weights is None else weights / weights.sum()
        sample = points[rng.choice(len(points), n_sampled, replace=shares is not None, p=shares)]
        unlinked = contract(n_sampled)
        start = kmeans(sample, unlinked, n_clusters, rng, n_init=n_init, max_iter=max_iter).centres
    # A group acts as one heavy point at its mean, plus a scatter that no clustering changes.
    means, sizes = cluster_means(points, links.group_of, weights)
    tied = np.flatnonzero(np.bincount(links.group_of)[links.group_of] > 1)
    offsets = _energy(points[tied] - means[links.group_of[tied]])
    scatter = offsets.sum() if weights is None else offsets @ weights[tied]
    shape = padded_shape(points[: capacity(links.n_groups, smallest=_MOST_STARTED)])
    rows, masses = jax.device_put((pad(means, *shape), pad(sizes.astype(means.dtype), shape[0])))
    step = functools.partial(hard_step, rows, masses, pack(links.apart, shape[0]), k=n_clusters)

    def nearest(centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        costs = np.asarray(_costs(rows, masses, pad(centres, n_clusters, shape[1])))[: len(means)]
        labels = feasible_labels(costs, links.apart)
        return labels, costs[np.arange(len(labels)), labels]

    def fit(labels: np.ndarray, paid: np.ndarray) -> Means:
        labels = fill_empty(labels, paid, n_clusters)
        return _iterate(step, pad(labels, shape[0]), means.shape, max_iter)

    if witness is None:
        seeds = (_seeds(means, sizes, n_clusters, rng) for _ in range(n_init))
        fits = (fit(*nearest(centres)) for centres in (seeds if start is None else [start]))
        best = min(fits, key=lambda fit: fit.losses[-1])
    else:
        best = fit(witness, sizes)
    return best._replace(labels=best.labels[links.group_of], losses=best.losses + scatter)


def soft_kmeans(
    points: np.ndarray,
    must_link: np.ndarray,
    cannot_link: np.ndarray,
    start: Means,
    penalty: float,
    max_iter: int = 300,
    weights: np.ndarray | None = None,
) -> Means:
    """Continues from `start`, paying `penalty` for each pair (m, 2) that the labels break."""
    shape, n_edges = padded_shape(points), len(must_link) + len(cannot_link)
    edges = np.concatenate([must_link, cannot_link]).astype(np.int32)
    prices = np.repeat(
        np.array([penalty, -penalty], points.dtype), [len(must_link), len(cannot_link)]
    )
    size = capacity(n_edges, smallest=1024, growth=4)
    prices *= edges[:, 0] != edges[:, 1]
    springs = Springs(*jax.device_put((pad(edges, size), pad(prices, size))))
    masses = np.asarray(np.ones(len(points)) if weights is None else weights, points.dtype)
    arrays = pad(points, *shape), pad(masses, shape[0]), springs
    step = functools.partial(soft_step, *jax.device_put(arrays), k=len(start.centres))
    return _iterate(step, pad(start.labels, shape[0]), points.shape, max_iter)


def cluster_means(
    points: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The mean (k, d) and the size (k,) of each cluster."""
    sizes = np.bincount(labels, weights)
    shares = ((1 if weights is None else weights) / sizes[labels]).astype(points.dtype)
    return sparse.csr_array((shares, (labels, np.arange(len(labels))))) @ points, sizes


@functools.partial(jax.jit, static_argnames="k")
def hard_step(
    rows: jax.Array, weights: jax.Array, rivals: Rivals, labels: jax.Array, thorough: bool, k: int
) -> Step:
    """Moves the centres to their weighted means, then reassigns the rows."""
    centres = _centres(rows, weights, labels, k)
    costs = _costs(rows, weights, centres)
    labels = reassign(costs, rivals, labels, thorough)
    return Step(centres, labels, cost_of(costs, labels))


@functools.partial(jax.jit, static_argnames="k")
def soft_step(
    rows: jax.Array, weights: jax.Array, springs: Springs, labels: jax.Array, thorough: bool, k: int
) -> Step:
    """The same, with penalties. Of two linked rows only one moves, so the loss cannot rise."""
    del thorough
    centres = _centres(rows, weights, labels, k)
    distances = _costs(rows, weights, centres)
    ends, prices = springs.edges, springs.prices[:, None]
    costs = distances.at[ends, labels[ends[:, ::-1]]].add(-prices)
    best = costs.argmin(axis=1).astype(labels.dtype)
    gain = cost_of(costs, labels) - cost_of(costs, best)
    a, b = ends.T
    waits = jnp.where(springs.prices == 0, len(rows), jnp.where(gain[a] < gain[b], a, b))
    labels = jnp.where(gain.at[waits].set(0, mode="drop") > 0, best, labels)
    fines = jnp.where((labels[a] == labels[b]) == (springs.prices > 0), 0, jnp.abs(springs.prices))
    return Step(centres, labels, cost_of(distances, labels).at[a].add(fines))


def _centres(rows: jax.Array, weights: jax.Array, labels: jax.Array, k: int) -> jax.Array:
    sums = jax.ops.segment_sum(rows * weights[:, None], labels, k)
    return sums / jax.ops.segment_sum(weights, labels, k)[:, None]


@jax.jit
def _costs(rows: jax.Array, weights: jax.Array, centres: jax.Array) -> jax.Array:
    return weights[:, None] * squares(rows, centres)


def _iterate(
    step: Callable[[np.ndarray, bool], Step],
    labels: np.ndarray,
    shape: tuple[int, ...],
    max_iter: int,
) -> Means:
    """Takes cheap steps until they stall, and ends when a thorough one gains nothing either."""
    n_rows, n_columns = shape
    losses: list[float] = []
    last_centres, thorough, converged = np.array(np.inf), False, False
    for _ in progress.bar("Moving centres", range(max_iter), unit="step"):
        centres, new, paid = map(np.asarray, step(labels, thorough))
        new = pad(fill_empty(new[:n_rows], paid[:n_rows], len(centres)), len(labels))
        losses.append(float(paid.sum(dtype=float)))
        settled = np.sum((centres - last_centres) ** 2) <= _TOLERANCE / n_columns
        level = len(losses) > 1 and losses[-1] >= losses[-2] * (1 - _LEAST_GAIN)
        stalled = settled or level or np.array_equal(new, labels)
        labels, last_centres = new, centres
        if converged := bool(stalled and thorough):
            break
        thorough = bool(stalled)
    return Means(labels[:n_rows], np.array(centres[:, :n_columns]), np.array(losses), converged)


def _seeds(means: np.ndarray, sizes: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    sample, most = np.arange(len(means)), max(_MOST_SEEDED, 100 * k)
    if len(sample) > most:
        sample = rng.permutation(sample)[:most]
    else:  # In an order of their own, so that a weight of two and a repeated row draw alike.
        sample = np.argsort(means @ np.sin(np.arange(1, means.shape[1] + 1)), kind="stable")
    # Given float32, scikit-learn would convert the rows anew for each centre.
    rows, seed = means[sample].astype(float), rng.integers(2**31)
    return means[
        sample[kmeans_plusplus(rows, k, sample_weight=sizes[sample], random_state=seed)[1]]
    ]


def _energy(points: np.ndarray) -> np.ndarray:
    return np.einsum("nd,nd->n", points, points).astype(float)
