import numpy as np
import pytest
from scipy import linalg
from scipy.spatial.distance import cdist

from ccjax.geometry import graphs

POINTS = np.random.default_rng(0).normal(size=(80, 3))
DISTANCES = cdist(POINTS, POINTS)


@pytest.mark.parametrize("kind", graphs.GRAPHS)
@pytest.mark.parametrize("precomputed", [False, True])
def test_graphs_match_their_definitions(kind, precomputed):
    reach = np.sort(DISTANCES, axis=1)[:, 4]
    near, squares = reach[:, None] >= DISTANCES, DISTANCES**2 / np.outer(reach, reach)
    weights = np.exp(-2 * np.minimum(squares, 1.5))
    expected = {
        "knn": weights * (near | near.T),
        "mutual_knn": weights * (near & near.T),
        "epsilon": DISTANCES <= 0.8,
        "full": np.exp(-2 * squares),
    }[kind] * (1 - np.eye(80))
    data = DISTANCES if precomputed else POINTS
    graph = graphs.similarity_graph(
        data, kind, n_neighbors=4, eps=0.8, sharpness=2, precomputed=precomputed
    )
    np.testing.assert_allclose(graph.toarray(), expected, atol=1e-9)


@pytest.mark.parametrize("dense_up_to", [0, 600])
def test_smoothest_vectors_solve_the_eigenproblem(monkeypatch, dense_up_to):
    monkeypatch.setattr(graphs, "_LARGEST_SOLVED_DENSELY", dense_up_to)
    graph = graphs.similarity_graph(POINTS)
    volumes = graphs.degrees(graph)
    expected = linalg.eigh(np.diag(volumes) - graph.toarray(), np.diag(volumes))[1][:, :3]
    found = graphs.smoothest(graph, volumes, 3, np.random.default_rng(0))
    np.testing.assert_allclose(np.abs(found), np.abs(expected), atol=2e-3)


@pytest.mark.parametrize("gap", [0, 1e5])
def test_the_search_on_the_devices_gives_the_same_graph(monkeypatch, gap):
    points = np.random.default_rng(0).normal(size=(200, 20)) + gap * (np.arange(200) % 2)[:, None]
    expected = graphs.similarity_graph(points).toarray()
    monkeypatch.setattr("ccjax.geometry.graphs._MANY_ITEMS", 100)
    np.testing.assert_allclose(graphs.similarity_graph(points).toarray(), expected, atol=1e-5)
