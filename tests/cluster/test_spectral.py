import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

import ccjax
from ccjax.cluster.spectral import write_links, write_pairs
from ccjax.constraints import contract

WEIGHTS = np.full((60, 60), 0.5) - 0.5 * np.eye(60)


def test_given_and_implied_pairs_are_written():
    must_link, cannot_link = np.array([[0, 1], [1, 2], [1, 0]]), np.array([[3, 2]])
    graph, expected = sparse.csr_array(WEIGHTS), WEIGHTS.copy()
    expected[[0, 1, 1, 2], [1, 0, 2, 1]], expected[[2, 3], [3, 2]] = 1, 0
    np.testing.assert_array_equal(write_pairs(graph, must_link, cannot_link).toarray(), expected)
    expected[[0, 2], [2, 0]], expected[:3, 3], expected[3, :3] = 1, 0, 0
    links = contract(60, must_link, cannot_link)
    np.testing.assert_array_equal(write_links(graph, links).toarray(), expected)


def test_a_large_group_stays_sparse_and_weighs_as_its_clique():
    links = contract(60, [(0, item) for item in range(50)])
    inside = write_links(sparse.csr_array(WEIGHTS), links).toarray()[:50, :50]
    np.testing.assert_allclose(inside.sum(axis=1), 49)
    np.testing.assert_array_equal(inside, inside.T)
    assert np.count_nonzero(inside) < 50 * 33 and not inside.diagonal().any()


@pytest.mark.filterwarnings("ignore::ccjax.estimators.base.BrokenConstraintsWarning")
@pytest.mark.parametrize("method", [ccjax.ConstrainedSpectral, ccjax.SpectralLearning])
def test_constraints_choose_between_two_good_splits(method):
    rng = np.random.default_rng(0)
    X = rng.random((150, 2))
    pairs = rng.integers(150, size=(150, 2))
    for classes in (X > 0.5).T:
        same = np.equal(*classes[pairs.T])
        model = method(2, n_neighbors=10, random_state=0)
        model.fit(X, must_link=pairs[same], cannot_link=pairs[~same])
        assert adjusted_rand_score(classes, model.labels_) > 0.8


@pytest.mark.filterwarnings("ignore::ccjax.estimators.base.BrokenConstraintsWarning")
def test_wang_and_davidson_on_wine():
    X, classes = load_wine(return_X_y=True)
    pairs = np.random.default_rng(0).integers(178, size=(50, 2))
    same = np.equal(*classes[pairs.T])
    model = ccjax.ConstrainedSpectral(3, random_state=0)
    model.fit(scale(X), must_link=pairs[same], cannot_link=pairs[~same])
    assert adjusted_rand_score(classes, model.labels_) > 0.8
