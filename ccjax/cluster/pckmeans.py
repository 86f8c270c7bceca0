"""PCK-Means (Basu et al. 2004) and MPCK-Means (Bilenko et al. 2004), with one diagonal metric.

Both pay for each broken pair of the constraints' closure. MPCK-Means also learns a weight for each
column, and its price depends on the pair's distance under those weights.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ccjax.cluster.assign import cost_of, padded_shape
from ccjax.constraints import Links
from ccjax.geometry.distances import matmul, squared_distances
from ccjax.geometry.graphs import MOST_DENSE, refuse_if_large
from ccjax.geometry.padding import capacity, pad

# What PCK-Means pays for a broken pair, where items lie at a mean squared distance of 1 from the
# middle.
_PRICE = 1.0
# Of a column's whole scatter. One that is constant within every cluster would weigh infinitely.
_LEAST_SCATTER = 1e-3
_MOST_ITERATIONS = 100


class Closure(NamedTuple):
    """The constraints and all that they imply, at a fixed capacity.

    Attributes:
      items: (m,) those that a constraint mentions, padded with a number that no row has.
      relations: (m, m) 1 for a must-link, -1 for a cannot-link, and otherwise 0.
    """

    items: np.ndarray | jax.Array
    relations: np.ndarray | jax.Array


class Estimate(NamedTuple):
    """(n,) labels, (k, d) centres and the (d,) weights of the columns."""

    labels: jax.Array
    centres: jax.Array
    metric: jax.Array


def pckmeans(
    points: np.ndarray, links: Links, k: int, rng: np.random.Generator, learns_metric: bool
) -> np.ndarray:
    """(n,) labels for normalised `points` (n, d). They may break constraints."""
    shape = padded_shape(points)
    closure = close(links, shape[0], rng)
    centres = pad(first_centres(points, links, k, rng), k, shape[1])
    is_real = np.arange(shape[0]) < len(points)
    labels = _descend(pad(points, *shape), is_real, closure, centres, learns_metric)
    return np.array(labels)[: len(points)]


def close(links: Links, n_rows: int, rng: np.random.Generator) -> Closure:
    """The closure, with its items in the random order in which they will choose their clusters."""
    is_linked = np.bincount(links.group_of) > 1
    is_linked[links.apart] = True
    items = rng.permutation(np.flatnonzero(is_linked[links.group_of]))
    refuse_if_large("The set of items that PCK-Means has answers about", len(items), MOST_DENSE)
    place = np.cumsum(is_linked) - 1
    between = np.eye(is_linked.sum(), dtype=np.int8)
    a, b = place[links.apart].T
    between[a, b] = between[b, a] = -1
    groups = place[links.group_of[items]]
    relations = between[np.ix_(groups, groups)]
    np.fill_diagonal(relations, 0)
    size = min(capacity(len(items), smallest=256), n_rows)
    return Closure(pad(items.astype(np.int32), size, fill=n_rows), pad(relations, size, size))


def first_centres(points: np.ndarray, links: Links, k: int, rng: np.random.Generator) -> np.ndarray:
    """(k, d) the means of groups, by weighted farthest-first traversal, and then k-means++."""
    sizes = np.bincount(links.group_of)
    # A single item counts as a group once it differs from all of the larger ones.
    is_group = sizes > 1
    ends = np.concatenate([links.apart, links.apart[:, ::-1]])
    n_refusals = np.bincount(ends[is_group[ends[:, 1]], 0], minlength=len(sizes))
    groups = np.flatnonzero(is_group | (n_refusals >= max(is_group.sum(), 1)))
    means = [points[links.group_of == group].mean(axis=0) for group in groups]
    centres: list[np.ndarray] = []
    gaps = np.full(len(groups), 1e9)
    while len(centres) < min(k, len(groups)):
        centres.append(means[np.argmax(gaps * sizes[groups])])
        gaps = np.minimum(gaps, np.linalg.norm(means - centres[-1], axis=1))
    gaps = np.full(len(points), 1e9)
    for at in range(k if len(centres) < k else 0):
        if at == len(centres):
            centres.append(points[rng.choice(len(points), p=gaps / gaps.sum())])
        gaps = np.minimum(gaps, np.sum((points - centres[at]) ** 2, axis=1) + 1e-12)
    return np.array(centres)


@functools.partial(jax.jit, static_argnames="learns_metric")
def step(
    points: jax.Array, is_real: jax.Array, closure: Closure, old: Estimate, learns_metric: bool
) -> Estimate:
    """Assigns the items, then moves the centres, then weighs the columns."""
    k, stretch = len(old.centres), jnp.sqrt(old.metric)
    costs = squared_distances(points * stretch, old.centres * stretch)
    linked = points.at[closure.items].get(mode="fill", fill_value=0)
    must, cannot = jnp.greater(closure.relations, 0), jnp.less(closure.relations, 0)
    prices = -_PRICE * closure.relations.astype(points.dtype)
    if learns_metric:
        # Parting two items is the worse the further apart they lie, and joining them the nearer.
        widest = _widest(points, is_real, old.metric)
        apart = squared_distances(linked * stretch, linked * stretch)
        prices = cannot * jnp.maximum(jnp.sum(widest * old.metric) - apart, 0) - must * apart
    chosen = _choose_in_turn(costs[closure.items], prices, must, cannot)
    labels = costs.argmin(axis=1).at[closure.items].set(chosen, mode="drop")

    members = ((labels == jnp.arange(k)[:, None]) & is_real).astype(points.dtype)
    sizes = members.sum(axis=1, keepdims=True)
    # A cluster that has lost every item starts again from the one that pays most.
    worst = points[jnp.where(is_real, cost_of(costs, labels), -1).argmax()]
    centres = jnp.where(sizes > 0, matmul(members, points) / jnp.maximum(sizes, 1), worst)
    if not learns_metric:
        return Estimate(labels, centres, old.metric)

    together = chosen[:, None] == chosen
    signs = (must & ~together).astype(points.dtype) - (cannot & together)
    scatter = jnp.sum(is_real[:, None] * (points - centres[labels]) ** 2, axis=0)
    # The signed squared differences, column by column, with each pair counted once.
    scatter += jnp.sum(linked * (signs.sum(axis=1)[:, None] * linked - matmul(signs, linked)), 0)
    scatter += widest * jnp.sum(signs < 0) / 2
    whole = jnp.sum(points**2, axis=0)
    metric = jnp.where(whole > 0, is_real.sum() / jnp.maximum(scatter, _LEAST_SCATTER * whole), 0)
    return Estimate(labels, centres, metric.astype(points.dtype))


@functools.partial(jax.jit, static_argnames="learns_metric")
def _descend(
    points: jax.Array, is_real: jax.Array, closure: Closure, centres: jax.Array, learns_metric: bool
) -> jax.Array:
    Carry = tuple[Estimate, jax.Array, jax.Array]

    def iterate(carry: Carry) -> Carry:
        old, _, count = carry
        new = step(points, is_real, closure, old, learns_metric)
        return new, jnp.any(new.labels != old.labels), count + 1

    start = Estimate(jnp.full(len(points), -1, int), centres, jnp.ones_like(points[0]))
    carry = (start, jnp.array(True), jnp.array(0))
    return jax.lax.while_loop(lambda c: c[1] & (c[2] < _MOST_ITERATIONS), iterate, carry)[0].labels


def _choose_in_turn(
    costs: jax.Array, prices: jax.Array, must: jax.Array, cannot: jax.Array
) -> jax.Array:
    """Iterated conditional modes, where `prices` (m, m) is what sharing a cluster costs a pair.

    Each group starts where it is cheapest as a whole, since no single item could lead it there.
    """

    def choose(item: jax.Array, labels: jax.Array) -> jax.Array:
        fines = jax.ops.segment_sum(prices[item], labels, costs.shape[1])
        return labels.at[item].set(jnp.argmin(costs[item] + fines))

    start = jnp.argmin(costs + matmul(must.astype(costs.dtype), costs), axis=1)
    return jax.lax.fori_loop(0, (must | cannot).any(axis=1).sum(), choose, start)


def _widest(points: jax.Array, is_real: jax.Array, metric: jax.Array) -> jax.Array:
    """(d,) the squared differences of the two items furthest apart, as two sweeps find them."""

    def furthest(origin: jax.Array) -> jax.Array:
        return points[jnp.where(is_real, matmul((points - origin) ** 2, metric), -1).argmax()]

    one = furthest(jnp.zeros_like(metric))
    return (one - furthest(one)) ** 2
