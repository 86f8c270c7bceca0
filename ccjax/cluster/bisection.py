"""One normalised cut under cannot-links, by the tight relaxation of Rangapuram and Hein (2012).

A split C of a graph with vertex volumes is worth

    F(C) = (cut(C) + penalty * broken(C)) / (vol(C) * vol(rest) / vol(all)).

F extends to real vectors f with the same minimum, and cutting f at its best level never does worse
than f. Each descent step solves a convex problem by accelerated gradient steps on its dual.
"""

import contextlib
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse

from ccjax.base import progress
from ccjax.cluster.annealing import anneal
from ccjax.constraints.colouring import adjacency
from ccjax.geometry.graphs import smoothest
from ccjax.geometry.padding import capacity, pad

_INNER_STEPS = 50
_FINAL_STEPS = 20
_MOST_RESTARTS = 300  # Of Lanczos's method.
# On a large graph, descents from noise are slow and seldom beat the spectral ones, every second
# penalty is enough, and annealing does much of the work.
_MANY_VERTICES = 2000
# In mean edge weights.
_PENALTIES = 0.2 * 2.0 ** np.arange(16)
# Descent ends after this many steps in a row that lower the best F by less than the tolerance.
_PATIENCE = 3
_TOLERANCE = 1e-3


class Cut(NamedTuple):
    """A graph to split: `edges` (e, 2) with `weights` (e,), `volumes` (n,) and `apart` (q, 2)."""

    edges: np.ndarray
    weights: np.ndarray
    volumes: np.ndarray
    apart: np.ndarray


class Split(NamedTuple):
    """Each vertex's side (n,), the normalised cut, the cannot-links broken, and F."""

    side: np.ndarray
    value: float
    n_broken: int
    worth: float


class Network(NamedTuple):
    """A padded graph, with the step sizes of the dual problem. Spare edges weigh nothing."""

    edges: jax.Array
    weights: jax.Array
    is_vertex: jax.Array
    edge_rates: jax.Array
    vertex_rate: jax.Array


class Dual(NamedTuple):
    """A flow along each edge (e, starts), and the shares (n, starts) that prop up f's minimum."""

    flow: jax.Array
    shares: jax.Array


def bisect(
    graph: sparse.csr_array,
    volumes: np.ndarray,
    apart: np.ndarray,
    rng: np.random.Generator,
    *,
    n_starts: int | None = None,
    tolerated: int = 0,
) -> Split:
    """The lowest normalised cut found that breaks at most `tolerated` cannot-links.

    Failing that, the one that breaks fewest. It cannot fail if no vertex has two cannot-links.
    """
    upper = sparse.triu(graph).tocoo()
    unit = upper.data.mean() if upper.data.any() else 1.0
    cut = Cut(np.stack([upper.row, upper.col], axis=1), upper.data / unit, volumes / unit, apart)
    if len(volumes) == 2:
        return Levels(cut, np.array([0.0, 1.0])).best(0)
    is_large = len(volumes) > _MANY_VERTICES
    starts = _starts(graph, volumes, apart, n_starts or (2 if is_large else 16), rng)
    are_disjoint = not tolerated and len(np.unique(apart)) == apart.size

    def annealed(leanings: np.ndarray) -> list[Split]:
        sides = anneal(graph, volumes, apart, leanings)
        return [Levels(cut, side * 1.0).best(0) for side in sides if side.any() and not side.all()]

    found: list[Split] = []
    if is_large and are_disjoint:
        spectral = [Levels(cut, start).best(0).side for start in starts[: 1 + bool(len(apart))]]
        noise = 0.1 * rng.normal(size=len(volumes))
        found = annealed(np.vstack([2.0 * np.array(spectral) - 1, noise]))
        values = [split.value for split in found]
        # Where even noise leads to the spectral starts' cut, a descent has no other to find.
        if len(found) > len(spectral) and max(values) <= (1 + _TOLERANCE) * min(values):
            return _best(found, 0)

    penalties = _PENALTIES[:: 2 if is_large else 1] * (len(apart) > tolerated)
    descent = _Descent(cut, starts)
    penalty = 0.0
    # More steps at a low penalty would draw every start to the same split.
    for penalty in progress.bar("Cutting", penalties, unit="penalty"):
        if descent.run(penalty, n_steps=1).n_broken <= tolerated:
            break
    descent.run(penalty, _FINAL_STEPS)
    if len(apart) and are_disjoint:
        descent.enforce()
    found += descent.found
    if is_large and are_disjoint:
        found += annealed(2.0 * np.array([split.side for split in found[-len(starts) :]]) - 1)
    return _best(found, tolerated)


def _best(splits: list[Split], tolerated: int) -> Split:
    return min(splits, key=lambda split: (max(split.n_broken, tolerated), split.value))


class Levels:
    """Every way to cut a vector (n,) between two of its sorted values."""

    def __init__(self, cut: Cut, vector: np.ndarray) -> None:
        self.cut, self.vector = cut, vector
        order = vector.argsort()
        self.rank = np.empty_like(order)
        self.rank[order] = np.arange(len(order))
        self.gaps = np.diff(vector[order])
        self.below, total = np.cumsum(cut.volumes[order]), cut.volumes.sum()
        self.balance = np.maximum(self.below * (total - self.below) / total, 1e-30)[:-1]
        self.severed = np.maximum(self._spanning(cut.edges, cut.weights), 0)
        self.broken = len(cut.apart) - self._spanning(cut.apart, None)

    def worth(self, penalty: float) -> float:
        """F of the vector itself: infinite if it is constant."""
        balance = self.gaps @ self.balance
        return self.gaps @ (self.severed + penalty * self.broken) / balance if balance else np.inf

    def best(self, penalty: float) -> Split:
        worths = (self.severed + penalty * self.broken) / self.balance
        level = np.where(self.gaps > 0, worths, np.inf).argmin()
        value = self.severed[level] / self.balance[level]
        return Split(self.rank > level, value, int(self.broken[level]), worths[level])

    def pull(self, penalty: float) -> np.ndarray:
        """(n,) the slope of F's concave part, which the next step treats as linear."""
        volumes, (a, b) = self.cut.volumes, self.cut.apart.T
        lead = 2 * self.below[self.rank] - volumes - volumes.sum()
        signs, size = np.sign(self.vector[a] - self.vector[b]), len(volumes)
        repulsion = np.bincount(a, signs, size) - np.bincount(b, signs, size)
        return penalty * repulsion + self.worth(penalty) * volumes * lead / volumes.sum()

    def _spanning(self, pairs: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        a, b = self.rank[pairs.T]
        opened = np.bincount(np.minimum(a, b), weights, len(self.rank))
        return np.cumsum(opened - np.bincount(np.maximum(a, b), weights, len(self.rank)))[:-1]


def network_of(cut: Cut) -> Network:
    n_vertices = len(cut.volumes)
    size = capacity(max(len(cut.edges), 4 * n_vertices), smallest=256)
    n_places = size // 4
    if n_vertices > _MANY_VERTICES:  # Padding would now cost more time than compiling does.
        size, n_places = (-(-n // 2048) * 2048 for n in (len(cut.edges) + 1, n_vertices))
    load = np.bincount(cut.edges.ravel(), minlength=n_vertices) + 1
    arrays = (
        pad(cut.edges.astype(np.int32), size),
        pad(cut.weights.astype(np.float32), size),
        np.arange(n_places) < n_vertices,
        pad(1 / load[cut.edges].sum(axis=1, dtype=np.float32), size),
        np.float32(1 / load.max()),
    )
    return Network(*jax.device_put(arrays))


@jax.jit
def descend(
    network: Network, pull: jax.Array, mass: float, dual: Dual, n_steps: int
) -> tuple[jax.Array, Dual]:
    """Minimises `Σ w |f_i - f_j| + mass (max f - min f) - <pull, f>` over the unit ball, by FISTA.

    Args:
      network: the graph.
      pull: (n, starts), a problem in each column.
      mass: the penalty times the number of cannot-links.
      dual: where to continue from.
      n_steps: gradient steps.

    Returns:
      (n, starts) the minimisers, up to scale, and the dual point that gave them.
    """
    a, b = network.edges.T
    weights, is_vertex = network.weights[:, None], network.is_vertex[:, None]

    def primal(dual: Dual, level: jax.Array) -> tuple[jax.Array, jax.Array]:
        surplus = (pull + dual.shares).at[a].add(-dual.flow).at[b].add(dual.flow)
        level = _water_level(jnp.where(is_vertex, surplus, -jnp.inf), mass, level)
        return jnp.where(is_vertex, jnp.minimum(surplus, level), 0), level

    def step(count: jax.Array, state: tuple[Dual, Dual, jax.Array, jax.Array]) -> tuple:
        last, ahead, top, bottom = state
        f, top = primal(ahead, top)
        flow = jnp.clip(ahead.flow + network.edge_rates[:, None] * (f[a] - f[b]), -weights, weights)
        shares = jnp.where(is_vertex, ahead.shares - network.vertex_rate * f, -jnp.inf)
        bottom = _water_level(shares, mass, bottom)
        new = Dual(flow, jnp.maximum(shares - bottom, 0))
        momentum = count / (count + 3)
        return new, jax.tree.map(lambda x, y: x + momentum * (x - y), new, last), top, bottom

    level = jnp.zeros(pull.shape[1], pull.dtype)
    dual, _, top, _ = jax.lax.fori_loop(0, n_steps, step, (dual, dual, level, level))
    return primal(dual, top)[0], dual


def _water_level(values: jax.Array, mass: float, guess: jax.Array) -> jax.Array:
    """For each column, the level above which `values` hold `mass`: a projection on the simplex.

    Newton's method ends in a step or two from the last level, where sorting would cost log n.
    """
    highest = values.max(axis=0)

    def newton(state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        level, last_count, _, n_steps = state
        above = values >= level
        count = above.sum(axis=0)
        level = jnp.minimum((jnp.where(above, values, 0).sum(axis=0) - mass) / count, highest)
        return level, count, (count != last_count).any() & (n_steps < 30), n_steps + 1

    start: tuple = (jnp.minimum(guess, highest), jnp.zeros(len(guess), int), mass > 0, 0)
    return jnp.where(mass > 0, jax.lax.while_loop(lambda s: s[2], newton, start)[0], highest)


class _Descent:
    """Several vectors that descend side by side, and every split that they have suggested."""

    def __init__(self, cut: Cut, vectors: np.ndarray) -> None:
        self.cut, self.network = cut, network_of(cut)
        self.levels = [Levels(cut, vector) for vector in vectors]
        self.found: list[Split] = []
        sizes = len(self.network.edges), len(self.network.is_vertex)
        self.dual = Dual(*jax.device_put([np.zeros((n, len(vectors)), np.float32) for n in sizes]))

    def run(self, penalty: float, n_steps: int) -> Split:
        """Descends, and returns the split of least F."""
        lowest = [min(levels.worth(penalty) for levels in self.levels)]
        for _ in range(n_steps):
            self._step(float(penalty))
            lowest.append(min(levels.worth(penalty) for levels in self.levels))
            if len(lowest) > _PATIENCE and lowest[-1] >= lowest[-1 - _PATIENCE] * (1 - _TOLERANCE):
                break
        splits = [levels.best(penalty) for levels in self.levels]
        self.found += splits
        return min(splits, key=lambda split: split.worth)

    def enforce(self) -> None:
        """Parts each cannot-link, which share no vertex, and descends without rejoining any."""
        a, b = self.cut.apart.T
        for index, levels in enumerate(self.levels):
            vector, rises = levels.vector.copy(), levels.rank[a] > levels.rank[b]
            vector[np.where(rises, a, b)] = levels.vector.max() + 1e-3
            vector[np.where(rises, b, a)] = levels.vector.min() - 1e-3
            self.levels[index] = Levels(self.cut, vector)
        feasible = [levels.best(0) for levels in self.levels]
        self.found += feasible
        # Beyond this penalty, breaking a cannot-link is worth more than the best split so far.
        bound = min(split.value for split in feasible) * self.cut.volumes.sum() / 4
        self.run(1.01 * bound, _FINAL_STEPS)

    def _step(self, penalty: float) -> None:
        pull = np.stack([levels.pull(penalty) for levels in self.levels], axis=1, dtype=np.float32)
        mass = penalty * len(self.cut.apart)
        padded = pad(pull, len(self.network.is_vertex))
        vectors, self.dual = descend(self.network, padded, mass, self.dual, _INNER_STEPS)
        for index, vector in enumerate(np.asarray(vectors, float)[: len(pull)].T):
            # A refused step is not lost: the next goes on from the same dual point.
            new = Levels(self.cut, vector / (np.linalg.norm(vector) or 1))
            if new.worth(penalty) < self.levels[index].worth(penalty):
                self.levels[index] = new


def _starts(
    graph: sparse.csr_array,
    volumes: np.ndarray,
    apart: np.ndarray,
    n_starts: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """(n_starts, n) a spectral solution that feels the cannot-links, a plain one, and noise."""
    vectors = [_smoothest(graph, volumes, 1, rng)]
    if len(apart):
        repelled = graph - np.median(volumes) * adjacency(apart, len(volumes))
        vectors.insert(0, _smoothest(repelled, volumes, 0, rng))
    vectors += list(rng.normal(size=(n_starts, len(volumes))))
    starts = np.array(vectors[:n_starts])
    starts += 1e-6 * np.abs(starts).max(axis=1, keepdims=True) * rng.normal(size=starts.shape)
    return starts / np.linalg.norm(starts, axis=1, keepdims=True)


def _smoothest(
    graph: sparse.csr_array, volumes: np.ndarray, n_constant: int, rng: np.random.Generator
) -> np.ndarray:
    """(n,) the first solution of `smoothest` after its constant ones."""
    if len(volumes) > _MANY_VERTICES:
        with contextlib.suppress(sparse.linalg.ArpackError):
            return _by_lanczos(graph, volumes, rng)
    return smoothest(graph, volumes, n_constant + 1, rng)[:, -1]


def _by_lanczos(
    graph: sparse.csr_array, volumes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The smoothest vector of mean zero. A block method would take twenty times as long."""
    scaling, degrees = sparse.diags_array(volumes**-0.5), abs(graph).sum(axis=1)
    ceiling = 2 * (degrees / volumes).max() + 1e-3  # Above every eigenvalue.
    flipped = scaling @ (graph + sparse.diags_array(ceiling * volumes - degrees)) @ scaling
    constant = np.sqrt(volumes / volumes.sum())
    operator = sparse.linalg.LinearOperator(
        graph.shape, lambda x: flipped @ x - ceiling * (constant @ x) * constant, dtype=float
    )
    guess = rng.normal(size=len(volumes))
    _, vectors = sparse.linalg.eigsh(
        operator, 1, which="LA", v0=guess, tol=1e-4 / ceiling, maxiter=_MOST_RESTARTS
    )
    return scaling @ vectors[:, 0]
