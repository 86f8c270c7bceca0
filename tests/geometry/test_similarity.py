import numpy as np
import pytest
from scipy.spatial.distance import cdist

from ccjax.geometry import similarity
from ccjax.geometry.padding import pad

COUNT = 90


@pytest.fixture(scope="module")
def points():
    return np.random.default_rng(0).normal(size=(COUNT, 5)).astype(np.float32)


def reference_distances(points, metric="euclidean"):
    squared = cdist(points, points, metric) ** 2
    return squared / np.quantile(squared[:64], 0.5, method="higher")


def reference_graph(distances):
    scales = np.sort(distances)[:, 1:11].mean(axis=1) + 1e-3
    graph = np.zeros_like(distances)
    for row, scaled in zip(graph, distances / np.sqrt(scales), strict=True):
        nearest = scaled.argsort()[1:21]
        row[nearest] = np.exp(-4.5 * scaled[nearest] / scaled[nearest[-1]])
    return 0.2 * (graph + graph.T) + 0.6 * np.minimum(graph, graph.T)


def reference_kernel(points):
    distances = reference_distances(points)
    graph = reference_graph(distances)
    degrees = graph.sum(axis=1)
    spread = np.linalg.inv(1.05 * np.eye(len(graph)) - graph / np.sqrt(np.outer(degrees, degrees)))
    diffusion = spread @ spread
    diffusion /= np.sqrt(np.outer(np.diag(diffusion), np.diag(diffusion)))
    return 0.6 * diffusion + 0.4 * (2 * np.exp(-3 * distances) + np.exp(-distances)) / 3


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize("count", [4, COUNT])
def test_the_graph_matches_numpy_and_leaves_padding_out(points, count, metric):
    distances = similarity.relative_distances(
        pad(points[:count], 128), count, metric == "cityblock"
    )
    expected = reference_distances(points[:count], metric)
    np.testing.assert_allclose(distances, pad(expected, 128, 128, fill=np.inf), atol=1e-4)
    graph = similarity.neighbour_graph(distances).toarray()
    np.testing.assert_allclose(graph, pad(reference_graph(expected), 128, 128), atol=1e-4)


def test_the_kernel_matches_numpy_through_the_blocked_inverse(points, monkeypatch):
    monkeypatch.setattr(similarity, "_DIRECT_INVERSE", 32)
    distances = similarity.relative_distances(pad(points, 127), COUNT)
    kernel = similarity.kernel(distances, similarity.neighbour_graph(distances), 0.6)
    np.testing.assert_allclose(kernel, pad(reference_kernel(points), 127, 127), atol=1e-3)


@pytest.mark.parametrize("city_block", [False, True])
def test_the_kernel_is_positive_definite(city_block):
    points = np.random.default_rng(0).integers(4, size=(256, 6)).astype(np.float32)
    distances = similarity.relative_distances(points, 256, city_block)
    kernel = similarity.kernel(distances, similarity.neighbour_graph(distances), 0.6, city_block)
    assert np.linalg.eigvalsh(np.asarray(kernel)).min() > -1e-4
