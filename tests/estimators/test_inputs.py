"""Other precisions, far rows, weights, partial labels, folds, sparse graphs and dense pairs."""

import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import KFold, cross_validate
from sklearn.neighbors import NearestNeighbors, kneighbors_graph, radius_neighbors_graph

import ccjax
from tests.estimators.test_contract import ALL, CENTRED, HARD, SOFT_KMEANS, each, made, true_pairs

X, Y = make_blobs(60, centers=[[0, 0], [20, 0], [0, 20]], cluster_std=0.5, random_state=0)
FINDING = {name: CENTRED[name] for name in ("kmeans", "kmedoids")}

pytestmark = pytest.mark.filterwarnings("ignore::ccjax.estimators.base.BrokenConstraintsWarning")


@each(HARD | SOFT_KMEANS)
def test_64_bit_mode_gives_the_same_clusters(estimator):
    pairs = true_pairs(Y, 30, 0)
    expected = made(estimator, 3).fit(X, **pairs).labels_
    with jax.enable_x64():
        np.testing.assert_array_equal(made(estimator, 3).fit(X, **pairs).labels_, expected)


@each(FINDING | SOFT_KMEANS)
@pytest.mark.parametrize(("far", "n_far"), [(9_999_999, 1), (-9_999_999, 40), (1e30, 1)])
def test_far_rows_do_not_blur_the_others(estimator, far, n_far):
    data = np.r_[X, X[:n_far] * [0, 1e-2] + [far, 0]].astype(np.float32)
    classes = np.r_[Y, [3] * n_far]
    model = made(estimator, 4).fit(data, **true_pairs(classes, 10, 0))
    assert adjusted_rand_score(classes, model.labels_) == 1 and model.inertia_ < 100
    np.testing.assert_array_equal(model.predict(data), model.labels_)


@pytest.mark.parametrize("clusterer", FINDING)
def test_nor_do_they_in_the_loop(clusterer):
    loop = ccjax.ActiveClusterer(np.r_[X, [[9_999_999, 0]]], 4, clusterer=clusterer)
    assert adjusted_rand_score([*Y, 3], loop.labels()) == 1


@pytest.mark.parametrize("mode", ["hard", "soft"])
def test_weights_move_the_means(mode):
    weights = np.random.default_rng(0).integers(4, size=60) * 1e6
    model = ccjax.ConstrainedKMeans(3, mode=mode, random_state=0)
    model.fit(X, sample_weight=weights, **true_pairs(Y, 30, 0))
    assert adjusted_rand_score(Y, model.labels_) == 1
    means = [np.average(X, axis=0, weights=weights * (model.labels_ == c)) for c in range(3)]
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-4)
    inertia = weights @ ((X - model.cluster_centers_[model.labels_]) ** 2).sum(axis=1)
    assert model.inertia_ == pytest.approx(inertia, rel=1e-3)


def test_weights_make_items_core_as_in_scikit_learn():
    weights = np.random.default_rng(0).integers(4, size=60)
    ours, theirs = (
        make(0.3, min_samples=6).fit(X, sample_weight=weights).core_sample_indices_
        for make in (ccjax.ConstrainedDBSCAN, DBSCAN)
    )
    assert 0 < len(ours) < 60 and ours.tolist() == theirs.tolist()
    with pytest.raises(ccjax.InputError, match="at least zero"):
        ccjax.ConstrainedDBSCAN().fit(X, sample_weight=weights - 1)


@each(HARD)
def test_a_partial_y_is_used_and_a_complete_one_is_not(estimator):
    (a, b), c = np.flatnonzero(Y == 0)[:2], np.argmax(Y == 1)
    y = np.full(60, -1)
    y[[a, b, c]] = 5, 6, 5
    labels = made(estimator, 3).fit_predict(X, y)
    assert labels[a] == labels[c] != labels[b]
    assert adjusted_rand_score(Y, made(estimator, 3).fit_predict(X, np.arange(60))) == 1


def test_pairs_stay_on_their_rows_in_every_fold():
    truth = np.arange(60) % 3  # Nothing in the features, so only the pairs can bring it about.
    params = true_pairs(truth, 2000, 0) | {"row_ids": np.arange(60)}
    folds = cross_validate(
        ccjax.ConstrainedKMeans(3, n_init=1),
        X,
        truth,
        params=params,
        scoring="adjusted_rand_score",
        cv=KFold(3, shuffle=True, random_state=0),
        return_estimator=True,
        return_indices=True,
    )
    for model, rows in zip(folds["estimator"], folds["indices"]["train"], strict=True):
        assert adjusted_rand_score(truth[rows], model.labels_) == 1


@each({name: model for name, model in ALL.items() if name not in ("kmeans", "alternation")})
@pytest.mark.parametrize("graph", [radius_neighbors_graph, kneighbors_graph])
def test_a_sparse_graph_of_distances_works(estimator, graph):
    data = np.r_[X, X[:1], [[10, 10]]]  # With a duplicate, and a row without any neighbour.
    distances = graph(data, 3 if graph is radius_neighbors_graph else 12, mode="distance")
    model = made(estimator, 3, metric="precomputed")
    labels = model.fit_predict(distances, must_link=[(0, 60)])
    assert adjusted_rand_score(Y, labels[:60]) == 1
    if hasattr(model, "predict"):
        new = NearestNeighbors().fit(data).radius_neighbors_graph(X + 0.1, 2, mode="distance")
        np.testing.assert_array_equal(model.predict(new), labels[:60])


@pytest.mark.parametrize("kind", ["knn", "mutual_knn", "epsilon", "full"])
def test_a_sparse_graph_of_all_pairs_is_the_dense_one(kind):
    data = np.random.default_rng(0).random((30, 2))
    model = ccjax.SpectralLearning(metric="precomputed", graph=kind, n_neighbors=12, eps=0.5)
    dense = model.fit(cdist(data, data)).affinity_matrix_.toarray()
    graph = model.fit(radius_neighbors_graph(data, 9, mode="distance")).affinity_matrix_
    np.testing.assert_allclose(graph.toarray(), dense, atol=1e-9)


@each(CENTRED)
def test_the_features_guide_the_search_through_dense_cannot_links(estimator):
    data, classes = make_blobs(600, centers=10 * np.eye(5), random_state=0)
    apart = true_pairs(classes, 6000, 0)["cannot_link"][:4500]
    model = made(estimator, 5).fit(data, cannot_link=apart)
    assert adjusted_rand_score(classes, model.labels_) == 1


def test_a_cut_that_cannot_be_repaired_gives_way_to_the_labels_that_were_found(monkeypatch):
    def give_up(*_):
        raise ccjax.SearchGaveUp

    monkeypatch.setattr("ccjax.estimators.spectral.cosc", give_up)
    data, classes = make_blobs(600, centers=10 * np.eye(5), random_state=0)
    apart = true_pairs(classes, 6000, 0)["cannot_link"][:4500]
    assert not ccjax.COSC(5).fit(data, cannot_link=apart).broken_constraints_
