import numpy as np
import pytest

from ccjax.constraints.utility import coherence, informativeness, mean_overlap


def overlap(a, b):
    direction = b[1] - b[0]
    along = (a - b[0]) @ direction / (direction @ direction)
    return max(0, min(1, along.max()) - max(0, along.min()))


def test_informativeness_is_the_share_broken():
    labels = np.array([0, 0, 1, 1])
    assert informativeness(labels, np.array([[0, 1], [1, 2]]), np.array([[2, 3]])) == 2 / 3


def test_coherence_matches_its_definition():
    rng = np.random.default_rng(0)
    X, pairs = rng.normal(size=(60, 2)), rng.permutation(60).reshape(30, 2)
    expected = [overlap(a, b) + overlap(b, a) == 0 for a in X[pairs[:12]] for b in X[pairs[12:]]]
    assert 0 < coherence(X, pairs[:12], pairs[12:]) == pytest.approx(np.mean(expected))


def test_in_many_dimensions_only_the_extent_of_overlap_tells_anything():
    rng = np.random.default_rng(0)
    X, pairs = rng.normal(size=(60, 200)), rng.permutation(60).reshape(30, 2)
    shares = [overlap(a, b) + overlap(b, a) for a in X[pairs[:12]] for b in X[pairs[12:]]]
    assert coherence(X, pairs[:12], pairs[12:]) == 0
    assert mean_overlap(X, pairs[:12], pairs[12:]) == pytest.approx(np.mean(shares) / 2, rel=1e-4)


def test_coherence_of_degenerate_sets():
    X = np.array([[0.0, 0], [0, 0], [-1, 0], [1, 0]])
    assert coherence(X, np.array([[0, 1]]), np.array([[2, 3]])) == 1
    assert np.isnan(coherence(X, np.array([[0, 1]]), np.empty((0, 2), int)))
