import numpy as np
from scipy.spatial.distance import cdist

from ccjax.geometry.kriging import interpolation

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(20, 6)), RNG.normal(size=(50, 6))


def test_weights_are_those_of_a_gaussian_process_on_the_neighbours():
    for point, rows, weights in zip(X, *map(np.asarray, interpolation(X, Y, 16)), strict=True):
        assert rows[0] == cdist([point], Y).argmin()
        assert set(rows) == set(cdist([point], Y)[0].argsort()[:16])
        squared = cdist([point, *Y[rows]], Y[rows], "sqeuclidean")
        squared /= squared[0].max()
        kernel = np.exp(-squared / 2) + np.exp(-50 * squared) / 10
        expected = np.linalg.solve(kernel[1:] + 1e-3 * np.eye(16), kernel[0]).clip(0)
        np.testing.assert_allclose(weights, expected / expected.sum(), atol=1e-3)


def test_a_copy_follows_its_original_alone():
    rows, weights = interpolation(Y, Y, 8)
    assert rows[:, 0].tolist() == list(range(50)) and weights[:, 0].min() > 0.98
    assert interpolation(X, Y[:1], 1)[1].tolist() == [[1.0]] * 20
