"""Constrained k-medoids: alternation as in Liu's thesis, and swaps as in FasterPAM.

The loss is the summed distance from each item to its cluster's medoid. Every step keeps all
constraints, keeps each medoid in its own cluster, and is taken only if the loss falls.
"""

import dataclasses
import functools
from collections import deque
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ccjax.base import progress
from ccjax.cluster.assign import (
    Rivals,
    blocked,
    cost_of,
    feasible_labels,
    fill_empty,
    pack,
    padded_shape,
    reassign,
)
from ccjax.cluster.precision import squares
from ccjax.constraints import Links
from ccjax.geometry.distances import matmul
from ccjax.geometry.padding import pad

# Candidates scored at once. At most one of them is swapped in.
_BLOCK = 64
# Beyond this many items, swaps run on a sample and only alternation sees everything.
_MOST_SWAPPED = 20_000
# Swapping ends when this many candidates in a row gained less than the tolerance together.
_PATIENCE = 4096
_SWAP_TOLERANCE = 1e-3
# Distances that one medoid update may compute. Past that, it tries only a shortlist.
_UPDATE_BUDGET = 1 << 24
_SHORTEST_LIST = 64
_ALL = slice(None)


class Medoids(NamedTuple):
    """A fitted clustering.

    Attributes:
      labels: (n,) each item's cluster.
      medoids: (k,) each cluster's central item.
      losses: the loss at the start and after every step; the last is that of the result.
      converged: False if `max_iter` ended the fit.
    """

    labels: np.ndarray
    medoids: np.ndarray
    losses: np.ndarray
    converged: bool


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Problem:
    """What stays fixed during a fit.

    There is a group for each row of `data`; spare groups cost nothing and spare rows are in none.
    """

    data: jax.Array
    group_of: jax.Array
    rivals: Rivals
    precomputed: bool = dataclasses.field(metadata={"static": True})

    def distances(self, items: jax.Array, sources: jax.Array | slice = _ALL) -> jax.Array:
        """(len(sources), len(items)) distances, by default from every row."""
        numbers = jnp.arange(len(self.data))[sources, None]
        if self.precomputed:
            return self.data[numbers, items]
        return jnp.where(
            numbers == items, 0, jnp.sqrt(squares(self.data[sources], self.data[items]))
        )

    def costs(self, items: jax.Array) -> jax.Array:
        """(groups, len(items)) distances from every row, summed over each group."""
        return jax.ops.segment_sum(self.distances(items), self.group_of, len(self.data))


class Solution(NamedTuple):
    """Medoids and group labels, with what each group pays now and in its next best cluster."""

    medoids: jax.Array
    labels: jax.Array
    paid: jax.Array
    fallback: jax.Array
    loss: jax.Array


def kmedoids(
    data: np.ndarray,
    links: Links,
    n_clusters: int,
    rng: np.random.Generator,
    *,
    start: np.ndarray | None = None,
    witness: np.ndarray | None = None,
    swaps: bool = True,
    precomputed: bool = False,
    max_iter: int = 100,
) -> Medoids:
    """Clusters items around `n_clusters` of them, keeping every constraint.

    Args:
      data: (n, d) as `precision.points_of` gives them, or (n, n) distances if `precomputed`.
      links: the constraints, with at least `n_clusters` groups.
      n_clusters: k.
      rng: chooses the first medoids and the order of candidates.
      start: (k,) medoids to continue from.
      witness: (groups,) labels that keep the constraints, to start from instead.
      swaps: False leaves only alternation, which is quicker and ends a few per cent higher.
      precomputed: whether `data` holds distances.
      max_iter: the most alternations, and the most passes of swaps over all items.

    Raises:
      InconsistentConstraints, SearchGaveUp: see `assign`.
    """
    n_items = len(data)
    swap_here = swaps and n_items <= _MOST_SWAPPED
    if start is None and witness is None and swaps and (len(links.apart) or not swap_here):
        start = _rough_medoids(data, links, n_clusters, rng, precomputed, max_iter)
    elif start is None:
        start = _one_per_group(links, rng)[:n_clusters]
    problem = problem_of(data, links, precomputed)

    costs = np.asarray(_costs(problem, start.astype(np.int32)))[: links.n_groups]
    labels = feasible_labels(costs, links.apart) if witness is None else witness
    labels = fill_empty(labels, costs[np.arange(len(labels)), labels], n_clusters)
    labels = pad(labels, len(problem.data))
    del costs
    path = _Descent(settle(problem, _update(problem, labels, n_clusters), labels, False), labels)
    converged = _alternate(problem, path, max_iter)
    if swap_here:
        converged = _swap(problem, path, rng, max_iter) and _alternate(problem, path, max_iter)
    medoids, labels = jax.device_get(path.best[:2])
    return Medoids(labels[links.group_of], np.array(medoids), np.array(path.losses), converged)


def problem_of(data: np.ndarray, links: Links, precomputed: bool) -> Problem:
    n_rows, n_columns = padded_shape(data)
    shape = n_rows, n_rows if precomputed else n_columns
    data = data if data.shape == shape else pad(data, *shape)
    group_of = pad(links.group_of.astype(np.int32), n_rows, fill=n_rows)
    return Problem(
        jax.device_put(data), jax.device_put(group_of), pack(links.apart, n_rows), precomputed
    )


@jax.jit
def settle(problem: Problem, medoids: jax.Array, labels: jax.Array, thorough: bool) -> Solution:
    """Reassigns groups to `medoids`. The loss is infinite if one cannot join its own cluster."""
    own = jnp.eye(len(medoids), dtype=bool)
    costs = problem.costs(medoids)
    pinned = costs.at[problem.group_of[medoids]].add(jnp.where(own, 0, jnp.inf))
    labels = reassign(pinned, problem.rivals, labels, thorough)
    closed = blocked(problem.rivals, labels, len(medoids)) | own[labels]
    paid = cost_of(pinned, labels)
    return Solution(medoids, labels, paid, jnp.where(closed, jnp.inf, costs).min(1), paid.sum())


@jax.jit
def swap_gains(problem: Problem, solution: Solution, candidates: jax.Array) -> jax.Array:
    """(k, candidates) how much the loss falls if the candidate replaces the medoid.

    This is FastPAM's sum (Schubert and Rousseeuw 2021) over groups. It is exact without
    constraints. With them it is hopeful, as two rivals may both count on the newcomer.
    """
    offered = problem.costs(candidates)
    paid, fallback = solution.paid[:, None], solution.fallback[:, None]
    if_kept = jnp.minimum(offered, paid)
    members = jnp.arange(len(solution.medoids))[:, None] == solution.labels
    # One product gives each cluster's loss from losing its medoid.
    orphaned = matmul(members.astype(offered.dtype), jnp.minimum(offered, fallback) - if_kept)
    gains = matmul(jnp.ones(len(offered), offered.dtype), paid - if_kept) - orphaned
    # Two medoids cannot come from one group.
    shared = problem.group_of[solution.medoids][:, None] == problem.group_of[candidates]
    is_medoid = (solution.medoids[:, None] == candidates).any(axis=0)
    return jnp.where((shared.any(axis=0) & ~shared) | is_medoid, -jnp.inf, gains)


@jax.jit
def spreads(
    problem: Problem, labels: jax.Array, candidates: jax.Array, members: jax.Array
) -> jax.Array:
    """Each candidate's summed distance to the items of its cluster.

    Args:
      problem: the items.
      labels: (rows,) each group's cluster.
      candidates: (blocks, _BLOCK) items, sorted by cluster.
      members: (tiles, _BLOCK) every item once, sorted by cluster and padded with -1. A block
        visits only the tiles of its own clusters.
    """
    labels = labels[problem.group_of]
    member_labels = jnp.where(members < 0, len(labels), labels[members])

    def one_block(block: jax.Array) -> jax.Array:
        def add_tile(tile: jax.Array, sums: jax.Array) -> jax.Array:
            together = member_labels[tile, :, None] == labels[block]
            return sums + jnp.where(together, problem.distances(block, members[tile]), 0).sum(0)

        first = jnp.sum(member_labels[:, -1] < labels[block].min())
        last = jnp.sum(member_labels[:, 0] <= labels[block].max())
        return jax.lax.fori_loop(first, last, add_tile, jnp.zeros(len(block), problem.data.dtype))

    return jax.lax.map(one_block, candidates)


_costs = jax.jit(Problem.costs)


class _Descent:
    """The best solution so far, the losses on the way, and the labels of the last update."""

    def __init__(self, first: Solution, centred_on: np.ndarray) -> None:
        self.best, self.losses, self.centred_on = first, [float(first.loss)], centred_on

    def offer(self, solution: Solution) -> bool:
        better = float(solution.loss) < self.losses[-1]
        if better:
            self.best = solution
            self.losses.append(float(solution.loss))
        return better


def _alternate(problem: Problem, path: _Descent, max_iter: int) -> bool:
    for _ in progress.bar("Moving medoids", range(max_iter), unit="step"):
        old, labels = jax.device_get(path.best[:2])
        if not np.array_equal(labels, path.centred_on):
            medoids, path.centred_on = _update(problem, labels, len(old)), labels
            if (medoids != old).any() and path.offer(settle(problem, medoids, labels, False)):
                continue
        if not path.offer(settle(problem, old, labels, True)):
            return True
    return False


def _swap(problem: Problem, path: _Descent, rng: np.random.Generator, max_iter: int) -> bool:
    n_items = len(_groups(problem))
    blocks = np.resize(rng.permutation(n_items).astype(np.int32), (-(-n_items // _BLOCK), _BLOCK))
    # A small problem is searched until no swap at all helps.
    tolerance = _SWAP_TOLERANCE * (n_items > _PATIENCE)
    window = min(len(blocks), _PATIENCE // _BLOCK)
    recent = deque(path.losses[-1:], maxlen=window + 1)
    for step in progress.bar("Swapping medoids", range(max_iter * len(blocks)), unit="block"):
        candidates = blocks[step % len(blocks)]
        gains = np.asarray(swap_gains(problem, path.best, candidates))
        cluster, choice = np.unravel_index(gains.argmax(), gains.shape)
        if gains[cluster, choice] > 0:
            medoids = np.array(path.best.medoids)
            medoids[cluster] = candidates[choice]
            path.offer(settle(problem, medoids, path.best.labels, False))
        recent.append(path.losses[-1])
        if len(recent) > window and recent[0] <= recent[-1] * (1 + tolerance):
            return True
    return False


def _update(problem: Problem, labels: np.ndarray, k: int) -> np.ndarray:
    """Each cluster's member with the least summed distance to the others."""
    cluster_of = labels[_groups(problem)]
    n_items = len(cluster_of)
    candidates = members = np.argsort(cluster_of, kind="stable").astype(np.int32)
    n_tiles = n_blocks = -(-len(problem.data) // _BLOCK)
    shortlist = max(_UPDATE_BUDGET // n_items, _SHORTEST_LIST)
    if not problem.precomputed and k * shortlist < n_items:
        # A medoid lies near its cluster's mean.
        offsets = np.asarray(_offsets(problem.data[:n_items], cluster_of, k))
        candidates = _lowest(offsets, cluster_of, k, shortlist).astype(np.int32)
        n_blocks = -(-len(candidates) // _BLOCK)
    candidates = pad(candidates, n_blocks * _BLOCK, fill=candidates[-1])
    tiles = pad(members, n_tiles * _BLOCK, fill=-1).reshape(-1, _BLOCK)
    scores = np.asarray(spreads(problem, labels, candidates.reshape(-1, _BLOCK), tiles)).ravel()
    return candidates[_lowest(scores, cluster_of[candidates], k, 1)]


@functools.partial(jax.jit, static_argnames="k")
def _offsets(points: jax.Array, labels: jax.Array, k: int) -> jax.Array:
    """Each point's squared distance from its cluster's mean."""
    means = jax.ops.segment_sum(points, labels, k) / jnp.bincount(labels, length=k)[:, None]
    return jnp.sum((points - means[labels]) ** 2, axis=1)


def _lowest(scores: np.ndarray, labels: np.ndarray, k: int, count: int) -> np.ndarray:
    """(k * count,) positions of each cluster's lowest scores; a small cluster repeats its last."""
    sizes = np.bincount(labels, minlength=k)[:, None]
    ranks = np.cumsum(sizes, axis=0) - sizes + np.minimum(np.arange(count), sizes - 1)
    return np.lexsort((scores, labels))[ranks.ravel()]


def _groups(problem: Problem) -> np.ndarray:
    """Each real item's group."""
    group_of = np.asarray(problem.group_of)
    return group_of[group_of < len(group_of)]


def _one_per_group(links: Links, rng: np.random.Generator) -> np.ndarray:
    """A random item of each group, in random order."""
    order = rng.permutation(len(links.group_of))
    return order[np.sort(np.unique(links.group_of[order], return_index=True)[1])]


def _rough_medoids(
    data: np.ndarray,
    links: Links,
    k: int,
    rng: np.random.Generator,
    precomputed: bool,
    max_iter: int,
) -> np.ndarray:
    """Medoids of a sample without its cannot-links, which would hold early swaps back."""
    seeds = _one_per_group(links, rng)[:k]
    others = rng.permutation(np.setdiff1d(np.arange(len(data)), seeds))
    sample = np.union1d(seeds, others[: max(_MOST_SWAPPED - k, 0)])
    if len(sample) < len(data):
        data = data[np.ix_(sample, sample)] if precomputed else data[sample]
    loose = Links(np.unique(links.group_of[sample], return_inverse=True)[1], links.apart[:0])
    start = np.searchsorted(sample, seeds)
    fit = kmedoids(data, loose, k, rng, start=start, precomputed=precomputed, max_iter=max_iter)
    return sample[fit.medoids]
