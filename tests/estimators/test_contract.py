"""What every estimator promises, on the small inputs that break similar software."""

import itertools
import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

import ccjax
from ccjax.cluster import bisection, kmedoids
from ccjax.estimators.base import BrokenConstraintsWarning
from ccjax.geometry import graphs

CENTRED = {
    "kmedoids": ccjax.ConstrainedKMedoids(),
    "alternation": ccjax.ConstrainedKMedoids(method="alternate", n_init=3),
    "kmeans": ccjax.ConstrainedKMeans(n_init=3),
}
HARD = {**CENTRED, "cosc": ccjax.COSC()}
SOFT = {
    "adjacency": ccjax.COSC(constraints="adjacency"),
    "as_given": ccjax.SpectralLearning(propagate=False),
    "spectral_learning": ccjax.SpectralLearning(),
    "wang_davidson": ccjax.ConstrainedSpectral(),
}
COUNTED = HARD | SOFT
ALL = {**COUNTED, "dbscan": ccjax.ConstrainedDBSCAN(1.5, min_samples=2)}
SOFT_KMEANS = {"soft_kmeans": ccjax.ConstrainedKMeans(mode="soft", n_init=3)}
LINE = np.arange(20.0)[:, None]

pytestmark = pytest.mark.filterwarnings("ignore::ccjax.estimators.base.BrokenConstraintsWarning")


def each(estimators):
    return pytest.mark.parametrize("estimator", estimators.values(), ids=estimators)


def made(estimator, k, seed=0, **settings):
    wanted = {"n_clusters": k, "random_state": seed, **settings}
    known = estimator.get_params()
    return clone(estimator).set_params(**{key: wanted[key] for key in wanted if key in known})


def true_pairs(classes, count, seed):
    pairs = np.random.default_rng(seed).integers(len(classes), size=(count, 2))
    same = classes[pairs[:, 0]] == classes[pairs[:, 1]]
    return {"must_link": pairs[same], "cannot_link": pairs[~same]}


@pytest.mark.parametrize(
    "estimator",
    [
        ccjax.ConstrainedKMedoids(2),
        ccjax.ConstrainedKMeans(2, n_init=2),
        ccjax.COSC(),
        ccjax.SpectralLearning(),
        ccjax.ConstrainedSpectral(),
        ccjax.ConstrainedDBSCAN(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learn_checks(estimator):
    check_estimator(estimator, on_skip=None)


@each(ALL | SOFT_KMEANS)
def test_no_dead_end_in_any_order(estimator):
    for seed, order in enumerate(itertools.permutations(range(3))):
        a, b, middle = np.argsort(order)
        X = np.array([[0.0], [10], [5]])[list(order)]
        model = made(estimator, 2, seed, eps=10).fit(X, cannot_link=[(a, middle), (b, middle)])
        if estimator not in (SOFT | SOFT_KMEANS).values() or not model.broken_constraints_:
            assert model.labels_[a] == model.labels_[b] != model.labels_[middle]


@each(ALL)
def test_a_cannot_link_inside_a_chain_is_refused(estimator):
    with pytest.raises(ccjax.InconsistentConstraints, match=r"cannot-link \(0, 2\)") as refusal:
        made(estimator, 2).fit(LINE, must_link=[(0, 1), (1, 2), (7, 8)], cannot_link=[(0, 2)])
    assert refusal.value.pairs == [(0, 1, True), (1, 2, True), (0, 2, False)]


@each(COUNTED)
def test_too_few_clusters_are_refused_in_the_users_own_pairs(estimator):
    must_link, cannot_link = [(9, 5), (5, 3), (9, 11), (0, 1)], [(3, 12), (12, 15), (15, 9), (0, 3)]
    with pytest.raises(ccjax.InconsistentConstraints, match="impossible") as refusal:
        made(estimator, 2).fit(LINE, must_link=must_link, cannot_link=cannot_link)
    assert {pair[:2] for pair in refusal.value.pairs} == {*must_link[:2], *cannot_link[:3]}


@each(COUNTED)
def test_three_groups_make_three_clusters_and_no_more(estimator):
    groups = [(0, 5), (1, 4), (2, 3)]
    model = made(estimator, 3).fit(LINE[:6], must_link=groups)
    assert len(set(model.labels_)) == 3
    assert not model.broken_constraints_ or estimator in SOFT.values()
    with pytest.raises(ccjax.InconsistentConstraints, match="only 3 groups"):
        made(estimator, 4).fit(LINE[:6], must_link=groups)


@each(CENTRED | SOFT_KMEANS)
def test_the_objective_never_rises(estimator):
    for seed in range(20):
        X = np.random.default_rng(seed).normal(size=(10, 2))
        model = made(estimator, 5, seed).fit(X, **true_pairs(np.arange(10) % 5, 8, seed))
        assert model.converged_ and len(set(model.labels_)) == 5
        assert (np.diff(model.inertia_history_) <= 1e-5).all()


@each(ALL | SOFT_KMEANS)
def test_a_chain_of_neighbours_does_not_join_a_cannot_link(estimator):
    labels = made(estimator, 2).fit_predict(LINE, cannot_link=[(0, 19)])
    assert labels[0] != labels[19]


@each(ALL | SOFT_KMEANS)
def test_broken_constraints_are_exactly_those_listed(estimator):
    X, classes = make_blobs(60, 2, centers=3, cluster_std=5, random_state=0)
    for seed, count in enumerate([20, 80, 300]):
        pairs = true_pairs(classes, count, seed)
        model = made(estimator, 3, seed).fit(X, **pairs)
        given = [(i, j, "must" in kind) for kind in pairs for i, j in pairs[kind].tolist()]
        broken = [p for p in given if (model.labels_[p[0]] == model.labels_[p[1]]) != p[2]]
        assert model.broken_constraints_ == broken
        assert not broken or estimator in (SOFT | SOFT_KMEANS).values()


def test_broken_constraints_bring_a_warning():
    with pytest.warns(BrokenConstraintsWarning, match="1 constraint"):
        ccjax.SpectralLearning(2).fit(np.vstack([LINE, LINE + 100]), cannot_link=[(3, 4)])


@each({name: model for name, model in ALL.items() if name != "kmeans"})
def test_precomputed_distances_give_the_same_clusters(estimator):
    X = np.random.default_rng(0).normal(size=(40, 2)) + np.repeat([[0, 0], [5, 0]], 20, axis=0)
    apart = [(0, 39), (5, 25)]
    expected = made(estimator, 2).fit(X, cannot_link=apart)
    model = made(estimator, 2, metric="precomputed").fit(cdist(X, X), cannot_link=apart)
    assert adjusted_rand_score(expected.labels_, model.labels_) == 1
    if hasattr(model, "predict"):
        np.testing.assert_array_equal(model.predict(cdist(X + 1, X)), expected.predict(X + 1))


@each(COUNTED | SOFT_KMEANS)
@pytest.mark.parametrize("rows", [[1, 1, 1, 2], [7, 7, 7, 7]])
def test_identical_rows_leave_no_cluster_empty(estimator, rows):
    model = made(estimator, 3).fit(np.array(rows)[:, None])
    assert set(model.labels_) == {0, 1, 2}
    assert np.isfinite(getattr(model, "cluster_centers_", 0)).all()
    assert len(set(getattr(model, "medoid_indices_", range(3)))) == 3


@each(ALL)
def test_identical_rows_can_be_linked_either_way(estimator):
    X = np.vstack([LINE, LINE[:1]])
    assert not made(estimator, 2).fit(X, must_link=[(0, 20)]).broken_constraints_
    model = made(estimator, 2).fit(X, cannot_link=[(0, 20)])
    assert model.labels_[0] != model.labels_[20] or estimator in SOFT.values()


@each(COUNTED)
@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e9)])
def test_units_do_not_matter(estimator, scale, offset):
    X, classes = make_blobs(40, 16, centers=2, random_state=0)
    model = made(estimator, 2).fit(X * scale + offset)
    assert adjusted_rand_score(classes, model.labels_) == 1
    if hasattr(model, "predict"):
        np.testing.assert_array_equal(model.predict(X * scale + offset), model.labels_)


@pytest.mark.parametrize(
    "estimator",
    [
        ccjax.ConstrainedKMedoids(2),
        ccjax.ConstrainedKMeans(2, n_init=1),
        ccjax.COSC(2, n_init=1),
        ccjax.SpectralLearning(2),
        ccjax.ConstrainedDBSCAN(0.02),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_50_000_rows_need_no_matrix_of_all_pairs(estimator, monkeypatch):
    X, classes = make_blobs(50_000, 2, centers=[[0, 0], [12, 0]], random_state=0)
    # Only the shapes of arrays matter here, so the searches are cut short.
    monkeypatch.setattr(bisection, "_INNER_STEPS", 2)
    monkeypatch.setattr(bisection, "_FINAL_STEPS", 1)
    monkeypatch.setattr(graphs, "_MOST_EIGEN_STEPS", 5)
    monkeypatch.setattr(kmedoids, "_PATIENCE", 128)
    tracemalloc.start()
    model = made(estimator, 2).fit(X, **true_pairs(classes, 100, 0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # All pairs would take 10 GB. Only arrays on the host are traced.
    assert peak < 3e8
    assert len(model.labels_) == 50_000


def test_dense_methods_refuse_large_inputs_at_once():
    for model in (ccjax.ConstrainedSpectral(), ccjax.COSC(graph="full")):
        with pytest.raises(ccjax.InputError, match="limited to 4,000 items"):
            model.fit(np.zeros((50_000, 2)))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ccjax.ConstrainedKMedoids(0), "n_clusters"),
        (ccjax.ConstrainedKMedoids(21), "n_samples=20"),
        (ccjax.ConstrainedKMedoids(2, metric="cosine"), "metric must be one of"),
        (ccjax.ConstrainedKMedoids(2, metric="precomputed"), "square"),
        (ccjax.ConstrainedKMeans(2, mode="loose"), "mode"),
        (ccjax.COSC(graph="ring"), "graph"),
        (ccjax.ConstrainedSpectral(beta=1), "beta"),
        (ccjax.ConstrainedDBSCAN(-1), "eps"),
    ],
)
def test_bad_settings_are_named(model, message):
    with pytest.raises(ccjax.InputError, match=message):
        model.fit(LINE)
