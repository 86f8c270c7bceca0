import numpy as np
import pytest
from scipy.spatial.distance import cdist

from ccjax.geometry import distances


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(distances, "_BLOCK_ENTRIES", 700)


def test_nearest_matches_numpy_across_blocks(small_blocks):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(101, 5)), rng.normal(size=(37, 5))
    expected = cdist(x, y, "sqeuclidean")
    squared, indices = distances.nearest(x, y, 4)
    np.testing.assert_array_equal(indices, expected.argsort(axis=1)[:, :4])
    np.testing.assert_allclose(squared, np.sort(expected)[:, :4], atol=1e-4)


def test_an_item_is_not_its_own_neighbour_but_its_duplicate_is(small_blocks):
    x = np.random.default_rng(1).normal(size=(53, 4))
    x[7] = x[3]
    expected = cdist(x, x) + np.diag(np.full(53, np.inf))
    lengths, indices = distances.neighbours(x, 3)
    np.testing.assert_allclose(lengths, np.sort(expected)[:, :3], atol=1e-4)
    assert (indices[3, 0], indices[7, 0]) == (7, 3)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e9, 1), (0, 1e200), (0, 1e-200)])
def test_normalise_survives_any_offset_and_scale(offset, scale, small_blocks):
    x = np.random.default_rng(2).normal(size=(400, 3))
    centred = x - x.mean(axis=0)
    points, centre, size = distances.normalise(offset + scale * x)
    np.testing.assert_allclose(points, centred / np.sqrt((centred**2).sum(1).mean()), atol=1e-5)
    np.testing.assert_allclose((centre - offset) / scale + size / scale * points, x, atol=1e-5)


@pytest.mark.parametrize("size", [40, 1001, 1344])
def test_top_k_is_exact_with_ties_and_with_the_best_in_one_heat(size):
    values = np.random.default_rng(size).integers(300, size=size).astype(np.float32)
    values[3::84] += 300
    best, places = distances.top_k(values, 15)
    assert best.tolist() == values[places].tolist() == sorted(values, reverse=True)[:15]
    assert len(set(places.tolist())) == 15
