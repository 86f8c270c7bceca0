"""The estimators that cut a similarity graph: COSC, Spectral Learning, and Wang and Davidson's."""

import functools
from typing import Any

import numpy as np
from scipy import sparse

from ccjax.base.errors import InputError
from ccjax.cluster import sparse_distances, spectral
from ccjax.cluster.assign import SearchGaveUp, fill_empty
from ccjax.cluster.cosc import SHARPNESS, cosc, normalised_cut
from ccjax.constraints import Links, contract
from ccjax.constraints.colouring import merge_sides
from ccjax.estimators import base
from ccjax.geometry import graphs


class _GraphClusterer(base.ConstrainedClusterer):
    """A clusterer on `graphs.similarity_graph`, kept in `affinity_matrix_`."""

    n_clusters: int
    graph: str
    n_neighbors: int | None
    eps: float | None
    random_state: Any
    _sharpness = 1.0

    def _fit(self, data: Any, pairs: base.Pairs, weights: np.ndarray | None) -> None:
        base.check_choice("graph", self.graph, graphs.GRAPHS)
        if self.n_neighbors is not None:
            base.check_counts(n_neighbors=self.n_neighbors)
        if self.eps is not None:
            base.check_positive(eps=self.eps)
        self._check(data.shape[0])
        links, witness = base.feasible(data, pairs, self.n_clusters)
        build: Any = functools.partial(graphs.similarity_graph, precomputed=self._precomputed)
        build = sparse_distances.similarity_graph if sparse.issparse(data) else build
        self.affinity_matrix_ = build(
            data, self.graph, n_neighbors=self.n_neighbors, eps=self.eps, sharpness=self._sharpness
        )
        try:
            self.labels_ = self._cut(links, pairs, base.generator(self.random_state))
        except SearchGaveUp:  # The cut was too far from any labels that keep the constraints.
            assert witness is not None
            self.labels_ = fill_empty(witness, np.ones(len(witness)), self.n_clusters)[
                links.group_of
            ]

    def _check(self, n_items: int) -> None:
        """Refuses bad settings of the method's own, before any slow work."""

    def _cut(self, links: Links, pairs: base.Pairs, rng: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def _written(self, links: Links, pairs: base.Pairs, propagate: bool) -> sparse.csr_array:
        if propagate:
            return spectral.write_links(self.affinity_matrix_, self._closed(links))
        return spectral.write_pairs(self.affinity_matrix_, *pairs)

    def _closed(self, links: Links) -> Links:
        return merge_sides(links) if self.n_clusters == 2 else links


class COSC(_GraphClusterer):
    """Constrained 1-spectral clustering (Rangapuram and Hein 2012): a low normalised cut.

    Args:
      n_clusters: k. Beyond two, clusters are split one at a time.
      constraints: "objective" keeps every constraint. "adjacency" only writes them into the graph,
        1 for a must-link and 0 for a cannot-link, so that some may be broken.
      propagate: whether "adjacency" also writes the pairs that the given ones imply.
      n_init: the number of starts of each split. None is 16, or 2 beyond 2,000 groups.
      graph: "knn", "mutual_knn", "epsilon" or "full".
      n_neighbors: None is about ln n.
      eps: the radius of the "epsilon" graph. None chooses one from `n_neighbors`.
      metric: "euclidean", or "precomputed" if `X` holds distances.
      random_state: a seed.

    Attributes:
      affinity_matrix_: (n, n) the sparse graph, without the constraints.
      cut_: the labels' normalised cut in that graph.
    """

    _sharpness = SHARPNESS

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        constraints: str = "objective",
        propagate: bool = True,
        n_init: int | None = None,
        graph: str = "knn",
        n_neighbors: int | None = None,
        eps: float | None = None,
        metric: str = "euclidean",
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.constraints = constraints
        self.propagate = propagate
        self.n_init = n_init
        self.graph = graph
        self.n_neighbors = n_neighbors
        self.eps = eps
        self.metric = metric
        self.random_state = random_state

    def _check(self, n_items: int) -> None:
        base.check_choice("constraints", self.constraints, ("objective", "adjacency"))
        if self.n_init is not None:
            base.check_counts(n_init=self.n_init)

    def _cut(self, links: Links, pairs: base.Pairs, rng: np.random.Generator) -> np.ndarray:
        graph = self.affinity_matrix_
        if self.constraints == "adjacency":
            graph, links = self._written(links, pairs, self.propagate), contract(graph.shape[0])
        return cosc(graph, links, self.n_clusters, rng, self.n_init)

    def _fit(self, data: Any, pairs: base.Pairs, weights: np.ndarray | None) -> None:
        super()._fit(data, pairs, weights)
        graph = self.affinity_matrix_
        self.cut_ = normalised_cut(graph, graphs.degrees(graph), self.labels_)


class SpectralLearning(_GraphClusterer):
    """Spectral clustering with constraints written into the graph (Kamvar et al. 2003).

    Constraints may be broken. The arguments are those of `COSC`.
    """

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        propagate: bool = True,
        graph: str = "knn",
        n_neighbors: int | None = None,
        eps: float | None = None,
        metric: str = "euclidean",
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.propagate = propagate
        self.graph = graph
        self.n_neighbors = n_neighbors
        self.eps = eps
        self.metric = metric
        self.random_state = random_state

    def _cut(self, links: Links, pairs: base.Pairs, rng: np.random.Generator) -> np.ndarray:
        graph = self._written(links, pairs, self.propagate)
        return spectral.spectral_learning(graph, self.n_clusters, rng)


class ConstrainedSpectral(_GraphClusterer):
    """Flexible constrained spectral clustering (Wang and Davidson 2010), for up to 4,000 items.

    Constraints may be broken. The other arguments are those of `COSC`.

    Args:
      beta: from 0 to 1, the agreement with the constraints that is asked for, as a share of the
        most that can be had.
    """

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        beta: float = spectral.BETA,
        graph: str = "knn",
        n_neighbors: int | None = None,
        eps: float | None = None,
        metric: str = "euclidean",
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.beta = beta
        self.graph = graph
        self.n_neighbors = n_neighbors
        self.eps = eps
        self.metric = metric
        self.random_state = random_state

    def _check(self, n_items: int) -> None:
        base.check_positive(beta=self.beta)
        if self.beta >= 1:
            raise InputError(f"beta must be below 1, not {self.beta}.")
        graphs.refuse_if_large("ConstrainedSpectral", n_items, graphs.MOST_DENSE)

    def _cut(self, links: Links, pairs: base.Pairs, rng: np.random.Generator) -> np.ndarray:
        graph, links = self.affinity_matrix_, self._closed(links)
        return spectral.flexible_spectral(graph, links, self.n_clusters, rng, self.beta)
