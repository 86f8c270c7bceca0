import numpy as np
import pytest
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

import ccjax


@pytest.mark.parametrize("seed", range(5))
def test_without_constraints_it_is_dbscan(seed):
    X = np.random.default_rng(seed).random((200, 2)).round(2)  # Rounding makes duplicates.
    expected = DBSCAN(0.0651, min_samples=4).fit(X)
    model = ccjax.ConstrainedDBSCAN(0.0651, min_samples=4).fit(X)
    core = expected.core_sample_indices_
    np.testing.assert_array_equal(model.core_sample_indices_, core)
    np.testing.assert_array_equal(model.labels_ == -1, expected.labels_ == -1)
    assert adjusted_rand_score(expected.labels_[core], model.labels_[core]) == 1


def test_a_cannot_link_cuts_at_the_widest_gap():
    X = np.array([0, 1, 2, 3, 4.4, 5.4, 6.4])[:, None]
    labels = ccjax.ConstrainedDBSCAN(1.5, min_samples=2).fit_predict(X, cannot_link=[(0, 6)])
    assert labels.tolist() == [0, 0, 0, 0, 1, 1, 1]


def test_noise_follows_its_constraints():
    X = np.array([0, 1, 2, 20, 40, 60, 80, 100, 120, 140])[:, None]
    model = ccjax.ConstrainedDBSCAN(1.5, min_samples=2)
    model.fit(X, must_link=[(0, 3), (4, 5)], cannot_link=[(6, 7), (1, 8)])
    assert model.labels_.tolist() == [0, 0, 0, 0, 1, 1, 2, 3, -1, -1]
