"""The thesis's unconstrained baselines, from scikit-learn, as parts of the loop.

They never see the answers. The loop moves only the items that answers mention.
"""

import numpy as np
from sklearn import cluster

from ccjax.cluster.dbscan import MIN_SAMPLES, neighbourhoods, without_noise
from ccjax.geometry.graphs import refuse_if_large, similarity_graph
from ccjax.state import State

# Ward's method holds every distance, and the spectral solver factorises the graph.
_MOST_ITEMS = 20_000


def kmeans(state: State) -> np.ndarray:
    model = cluster.KMeans(state.cluster_count, n_init=10, random_state=state.seed)
    return model.fit_predict(state.points)


def spectral(state: State) -> np.ndarray:
    refuse_if_large("Plain spectral clustering", len(state.features), _MOST_ITEMS)
    graph = similarity_graph(state.points)
    graph.indices, graph.indptr = graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
    return cluster.spectral_clustering(
        graph, n_clusters=state.cluster_count, random_state=state.seed
    )


def dbscan(state: State) -> np.ndarray:
    model = cluster.DBSCAN(neighbourhoods(state.points)[1], min_samples=MIN_SAMPLES)
    return without_noise(state.points, model.fit_predict(state.points), state.n_clusters)


def agglomerative(state: State) -> np.ndarray:
    refuse_if_large("Agglomerative clustering", len(state.features), _MOST_ITEMS)
    return cluster.AgglomerativeClustering(state.cluster_count).fit_predict(state.points)


def divisive(state: State) -> np.ndarray:
    model = cluster.BisectingKMeans(state.cluster_count, n_init=3, random_state=state.seed)
    return model.fit_predict(state.points)
