"""Assigning must-link groups to clusters at low cost, without breaking a cannot-link.

Greedy assignment can paint itself into a corner. Here a search on the host finds labels that keep
every cannot-link, once, and the kernels only ever move from such labels to cheaper ones.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ccjax.base.errors import InputError
from ccjax.constraints import Links, inconsistent
from ccjax.constraints.colouring import Colouring, broken, colour, colour_anyhow
from ccjax.geometry.padding import capacity, pad

# With so few clusters, dead ends are common and trying every exchange is cheap.
_ALWAYS_THOROUGH = 3
# Along longer rows, XLA's argmin on a CPU is four times slower than two plain minima.
_LONGEST_ARGMIN = 16


class SearchGaveUp(InputError):
    """No clustering that keeps the constraints was found, though one may exist."""


class Rivals(NamedTuple):
    """Cannot-links at a fixed capacity.

    Attributes:
      groups: (v,) the groups that have cannot-links, padded with a number that no group has.
      edges: (e, 2) positions in `groups`, padded with (0, 0).
    """

    groups: jax.Array
    edges: jax.Array


def padded_shape(points: np.ndarray) -> tuple[int, int]:
    """The shape at which kernels see `points`: small inputs all share one, and its compilation."""
    return max(points.shape[0], 128), max(points.shape[1], 16)


def pack(apart: np.ndarray, n_rows: int) -> Rivals:
    """Pads the pairs `apart` (m, 2) for a cost matrix of `n_rows` rows."""
    groups, edges = np.unique(apart, return_inverse=True)
    n_edges = capacity(len(apart), smallest=1024, growth=4)
    groups = pad(groups.astype(np.int32), min(2 * n_edges, n_rows), fill=n_rows)
    return Rivals(*jax.device_put((groups, pad(edges.astype(np.int32), n_edges))))


def assign(costs: np.ndarray, apart: np.ndarray) -> np.ndarray:
    """Gives each group a cluster, so that the pairs `apart` differ and the summed cost is low.

    The result is the cheapest possible for two clusters, and a local optimum for more.

    Args:
      costs: (groups, k) the cost of each group in each cluster.
      apart: (m, 2) distinct pairs of groups.

    Returns:
      (groups,) labels. Clusters may be empty.

    Raises:
      InconsistentConstraints: k clusters are too few. It names pairs of groups.
      SearchGaveUp: neither labels nor such a proof were found.
    """
    labels = feasible_labels(costs, apart)
    if np.array_equal(labels, costs.argmin(axis=1)):
        return labels
    n_rows = capacity(len(costs), smallest=1024, growth=4)
    padded = pad(costs.astype(np.float32), n_rows)
    improved = reassign(padded, pack(apart, n_rows), pad(labels, n_rows), thorough=True)
    return np.array(improved)[: len(costs)]


def feasible_labels(costs: np.ndarray, apart: np.ndarray) -> np.ndarray:
    """The first half of `assign`: labels near the cheapest that keep every cannot-link."""
    found = colour(costs, apart)
    if broken(found.labels, apart).any() and not len(found.clash):
        found = colour_anyhow(len(costs), costs.shape[1], apart)
    return checked(found, apart, costs.shape[1])


def checked(found: Colouring, apart: np.ndarray, k: int) -> np.ndarray:
    """The labels of a search that succeeded. For one that failed it raises as `assign` does."""
    labels, clash = found
    if len(clash):
        pairs = apart[np.isin(apart, clash).all(axis=1)].tolist()
        raise inconsistent(
            f"These constraints are impossible with n_clusters={k}",
            [(a, b, False) for a, b in pairs],
        )
    if n_broken := broken(labels, apart).sum():
        raise SearchGaveUp(
            f"The search gave up: its best split into {k} clusters still breaks {n_broken} "
            "cannot-link(s). One that keeps them all may exist. Try more clusters."
        )
    return labels.astype(np.int32)


def workable(links: Links, n_clusters: int) -> tuple[Links, int]:
    """The nearest problem that has a solution, for callers that must not fail.

    Returns:
      The links less those that did not fit, and at most as many clusters as there are groups.
    """
    n_clusters = min(n_clusters, links.n_groups)
    apart = links.apart
    # Ending on a search that succeeds means that `feasible_labels` cannot give up.
    while (unfit := broken(colour_anyhow(links.n_groups, n_clusters, apart).labels, apart)).any():
        apart = apart[~unfit]
    return links._replace(apart=apart), n_clusters


def fill_empty(labels: np.ndarray, paid: np.ndarray, k: int) -> np.ndarray:
    """Gives each empty cluster the group that pays most and is not alone. No constraint breaks."""
    labels = labels.copy()
    for cluster in np.flatnonzero(np.bincount(labels, minlength=k) == 0):
        labels[np.where(np.bincount(labels)[labels] > 1, paid, -1).argmax()] = cluster
    return labels


def cost_of(costs: jax.Array, labels: jax.Array) -> jax.Array:
    """(groups,) what each group pays in its cluster."""
    return jnp.take_along_axis(costs, labels[:, None], axis=1, mode="clip")[:, 0]


def blocked(rivals: Rivals, labels: jax.Array, k: int) -> jax.Array:
    """(groups, k) whether a rival of the group is in the cluster."""
    ends = rivals.groups[rivals.edges]
    ends = jnp.where(_is_real(rivals.edges)[:, None], ends, len(labels))
    mask = jnp.zeros((len(labels), k), bool)
    return mask.at[ends, labels[ends[:, ::-1]]].set(True, mode="drop")


@jax.jit
def reassign(
    costs: jax.Array, rivals: Rivals, labels: jax.Array, thorough: bool | jax.Array = False
) -> jax.Array:
    """From labels that keep the cannot-links to labels that do too and cost no more.

    Args:
      costs: (groups, k), infinite where a group may not go.
      rivals: the cannot-links.
      labels: (groups,) the labels to improve on.
      thorough: also try exchanging every two clusters along chains of rivals (Kempe chains).
    """
    k = costs.shape[1]
    contested = costs.at[rivals.groups].get(mode="fill", fill_value=0)
    current = labels.at[rivals.groups].get(mode="fill", fill_value=0)
    cheapest = _cheapest(costs).astype(labels.dtype)
    bids = _bid(contested, rivals.edges, cheapest.at[rivals.groups].get(mode="fill", fill_value=0))
    bids = jnp.where(bids < 0, current, bids)

    def improve(turn: jax.Array, current: jax.Array) -> jax.Array:
        # Reflections pair off the clusters, and each two are paired in one of k turns.
        proposal = jnp.where(turn == 0, bids, (turn - current) % k).astype(current.dtype)
        return _fuse(contested, rivals.edges, current, proposal)

    n_turns = 1 + k * jnp.logical_or(thorough, k <= _ALWAYS_THOROUGH)
    current = jax.lax.fori_loop(0, n_turns, improve, current)
    # Staying put on a tie keeps identical items from emptying a cluster.
    free = jnp.where(cost_of(costs, cheapest) < cost_of(costs, labels), cheapest, labels)
    return free.at[rivals.groups].set(current, mode="drop")


def _is_real(edges: jax.Array) -> jax.Array:
    return edges[:, 0] != edges[:, 1]


def _cheapest(costs: jax.Array) -> jax.Array:
    """The same as `costs.argmin(axis=1)`."""
    k = costs.shape[1]
    if k <= _LONGEST_ARGMIN:
        return costs.argmin(axis=1)
    is_least = costs == costs.min(axis=1, keepdims=True)
    return jnp.where(is_least, jnp.arange(k, dtype=costs.dtype), k - 1).min(axis=1).astype(int)


def _bid(costs: jax.Array, edges: jax.Array, cheapest: jax.Array) -> jax.Array:
    """Each group bids for its cheapest cluster; of two rivals, the one with less to lose yields.

    About one edge in k clashes, so a round reads the costs at only a batch of clashing edges.

    Returns:
      (v,) labels without a clash, and -1 for groups that were outbid everywhere.
    """
    n_groups, k = costs.shape
    batch_size = min(max(2 * len(edges) // k, 256), len(edges))

    def clashes(bids: jax.Array) -> jax.Array:
        a, b = bids[edges.T]
        return _is_real(edges) & (a == b) & (a >= 0)

    def one_round(state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        lost, bids, clash = state

        def regret(groups: jax.Array) -> jax.Array:
            closed = lost[groups] | (jnp.arange(k) == bids[groups, None])
            return jnp.where(closed, jnp.inf, costs[groups]).min(1) - costs[groups, bids[groups]]

        # Spare places repeat the first clash.
        a, b = edges[jnp.flatnonzero(clash, size=batch_size, fill_value=clash.argmax())].T
        losers = jnp.where(regret(a) < regret(b), a, b)
        lost = lost.at[losers, bids[losers]].set(True)
        offers = jnp.where(lost[losers], jnp.inf, costs[losers])
        bids = bids.at[losers].set(
            jnp.where(offers.min(1) < jnp.inf, _cheapest(offers), -1).astype(bids.dtype)
        )
        return lost, bids, clashes(bids)

    bids = jnp.where(cost_of(costs, cheapest) < jnp.inf, cheapest, -1)
    start: tuple[jax.Array, ...] = (jnp.zeros((n_groups, k), bool), bids, clashes(bids))
    return jax.lax.while_loop(lambda state: state[2].any(), one_round, start)[1]


def _fuse(costs: jax.Array, edges: jax.Array, labels: jax.Array, proposal: jax.Array) -> jax.Array:
    """Adopts those independent parts of a proposal that break nothing and lower the cost."""
    a, b = edges.T
    real = _is_real(edges)
    moves = proposal != labels
    # A group that takes its rival's cluster can move only if the rival does.
    bound = (proposal[a] == labels[b]) | (proposal[b] == labels[a])
    part = _components(edges, real & bound & moves[a] & moves[b], len(labels))
    gain = jnp.where(moves, cost_of(costs, labels) - cost_of(costs, proposal), 0)
    clashing = jnp.where((real & (proposal[a] == proposal[b]))[:, None], edges, len(labels))
    gain = gain.at[clashing].set(-jnp.inf, mode="drop")
    return jnp.where(jax.ops.segment_sum(gain, part, len(labels))[part] > 0, proposal, labels)


def _components(edges: jax.Array, active: jax.Array, n_vertices: int) -> jax.Array:
    """The lowest vertex in each vertex's component of the active edges."""

    def hook_and_jump(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        root, _ = state
        a, b = root[edges.T]
        higher = jnp.where(active, jnp.maximum(a, b), n_vertices)
        hooked = root.at[higher].min(jnp.minimum(a, b), mode="drop")
        return hooked[hooked], (hooked[hooked] != root).any()

    start = (jnp.arange(n_vertices), active.any())
    return jax.lax.while_loop(lambda state: state[1], hook_and_jump, start)[0]
