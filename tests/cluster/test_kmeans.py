import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import ccjax
from ccjax.cluster.kmeans import kmeans
from ccjax.constraints import contract

X, CLASSES = make_blobs(120, 4, centers=3, cluster_std=4, random_state=1)
PAIRS = np.random.default_rng(0).integers(120, size=(300, 2))
SAME = np.equal(*CLASSES[PAIRS.T])


def test_without_constraints_it_is_lloyds_algorithm():
    points = (X - X.mean(axis=0)).astype(np.float32)
    fit = kmeans(points, contract(120), 3, np.random.default_rng(0), start=points[:3])
    expected = KMeans(3, init=points[:3], tol=0).fit(points)
    np.testing.assert_array_equal(fit.labels, expected.labels_)
    np.testing.assert_allclose(fit.centres, expected.cluster_centers_, atol=1e-4)
    assert fit.losses[-1] == pytest.approx(expected.inertia_, rel=1e-5)


def test_inertia_counts_every_member_of_a_group():
    model = ccjax.ConstrainedKMeans(3, random_state=0)
    model.fit(X, must_link=PAIRS[SAME], cannot_link=PAIRS[~SAME])
    means = np.array([X[model.labels_ == cluster].mean(axis=0) for cluster in range(3)])
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-4)
    assert model.inertia_ == pytest.approx(np.sum((X - means[model.labels_]) ** 2), rel=1e-5)


def test_starts_on_a_sample_lose_little_and_keep_every_constraint(monkeypatch):
    pairs = {"must_link": PAIRS[:60][SAME[:60]], "cannot_link": PAIRS[~SAME]}
    whole = ccjax.ConstrainedKMeans(3, random_state=0).fit(X, **pairs)
    monkeypatch.setattr("ccjax.cluster.kmeans._MOST_STARTED", 50)
    sampled = ccjax.ConstrainedKMeans(3, random_state=0).fit(X, **pairs)
    assert not sampled.broken_constraints_
    assert sampled.inertia_ < 1.01 * whole.inertia_


def test_soft_mode_ends_where_no_single_move_pays():
    said = SAME ^ (np.arange(300) < 30)
    model = ccjax.ConstrainedKMeans(3, mode="soft", random_state=0)
    price = model.penalty * model.fit(X).inertia_ / 120
    unaided = adjusted_rand_score(CLASSES, model.labels_)
    model.fit(X, must_link=PAIRS[said], cannot_link=PAIRS[~said & (PAIRS[:, 0] != PAIRS[:, 1])])
    distances = cdist(X, model.cluster_centers_, "sqeuclidean")

    def objective(labels):
        broken = (np.equal(*labels[PAIRS.T]) != said) & (PAIRS[:, 0] != PAIRS[:, 1])
        return distances[np.arange(120), labels].sum() + price * broken.sum()

    assert model.inertia_ == pytest.approx(objective(model.labels_), rel=1e-5)
    moved = [np.where(np.arange(120) == i, c, model.labels_) for i in range(120) for c in range(3)]
    assert min(map(objective, moved)) > model.inertia_ * (1 - 1e-5)
    assert adjusted_rand_score(CLASSES, model.labels_) > unaided


def test_new_constraints_compile_nothing(caplog):
    model = ccjax.ConstrainedKMeans(3, n_init=1, random_state=0).fit(X)
    with jax.log_compiles():
        for count in range(0, 300, 30):
            pairs, same = PAIRS[:count], SAME[:count]
            model.fit(X, must_link=pairs[same], cannot_link=pairs[~same])
    assert "Compiling" not in caplog.text
