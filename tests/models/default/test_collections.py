"""The default model on collections as they come: no count, junk, rare kinds, and pairs in bulk."""

import functools

import jax
import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale

from ccjax import ActiveClusterer, ConstrainedKMeans, Session
from ccjax.bench.oracle import Oracle
from ccjax.loop.known import label_links
from ccjax.models.default import DefaultModel
from ccjax.query import spot_checks
from experiments.labelled import scores

SEEDS = [11, 12]


def random_pairs(classes, count, error_rate, seed):
    pairs = np.random.default_rng(seed).integers(len(classes), size=(count, 2)).tolist()
    answer = Oracle(classes, error_rate, seed)
    return [(i, j, answer(i, j)) for i, j in pairs if i != j]


def test_thousands_of_right_pairs_help():
    X, y = load_digits(return_X_y=True)
    with Session(X) as session:
        session.add_known(random_pairs(y, 5000, 0, seed=11), certain=True)
        session.refresh()
        result = scores(y, session.labels())
    assert result["ari"] > 0.95
    assert result["count"] <= 1.3


@pytest.mark.parametrize(("count", "seed"), [(2000, 11), (2000, 12), (8000, 13)])
def test_pairs_that_are_partly_wrong_help_about_as_much_as_they_do_soft_kmeans(count, seed):
    X, y = make_blobs(1000, centers=3.4 * np.eye(5, 10), random_state=seed)
    pairs = random_pairs(y, count, 0.02, seed)
    clusterer = ActiveClusterer(X, 5, seed)
    before = adjusted_rand_score(y, clusterer.labels())
    clusterer.tell_many(pairs)
    links = {
        name: [(i, j) for i, j, said in pairs if said == same]
        for name, same in [("must_link", True), ("cannot_link", False)]
    }
    soft = ConstrainedKMeans(5, mode="soft", random_state=seed).fit_predict(X, **links)
    after = adjusted_rand_score(y, clusterer.labels())
    assert after > max(before + 0.03, adjusted_rand_score(y, soft) - 0.02)
    assert np.mean([a.same != (y[a.i] == y[a.j]) for a in clusterer.set_aside()]) > 0.75


def test_right_pairs_are_not_doubted_just_because_the_features_disagree():
    rng = np.random.default_rng(11)
    wanted, obvious = rng.integers(3, size=(2, 240))
    X = np.c_[10 * obvious, 10 * obvious, 4 * wanted] + rng.normal(size=(240, 3)) / 2
    clusterer = ActiveClusterer(X)
    clusterer.tell_many(random_pairs(wanted, 600, 0, seed=11))
    assert not clusterer.set_aside()
    assert adjusted_rand_score(wanted, clusterer.labels()) > 0.9


@pytest.mark.parametrize("seed", SEEDS)
def test_overlapping_classes_do_not_multiply(seed):
    X, y = make_blobs(500, 12, centers=8, cluster_std=8, random_state=seed)
    labels = ActiveClusterer(X, seed=seed).run(Oracle(y, 0, seed), 400).labels()
    assert 7 <= len(set(labels)) <= 11


@pytest.mark.parametrize("n_clusters", [10, None])
@pytest.mark.parametrize("seed", SEEDS)
def test_strays_are_of_no_kind_and_cost_no_class_its_cluster(n_clusters, seed):
    X, y = make_blobs(800, 16, centers=10, random_state=seed)
    X, y = (
        np.r_[X, np.random.default_rng(seed + 100).uniform(-10, 10, (21, 16))],
        np.r_[y, [-1] * 21],
    )
    labels = ActiveClusterer(X, n_clusters, seed).run(Oracle(y, 0, seed), 200).labels()
    assert adjusted_rand_score(y[:800], labels[:800]) == 1
    assert np.mean(labels[800:] == -1) >= 0.9


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rare_kind_is_found_beyond_a_uniform_sample(seed):
    X, y = make_blobs(20_000, 16, centers=4, random_state=seed)
    X[:20], y[:20] = X[y == 0][-20:] + 11 * np.eye(16)[0], 4
    clusterer = ActiveClusterer(X, seed=seed, clusterer=DefaultModel(most_landmarks=750))
    assert adjusted_rand_score(y, clusterer.run(Oracle(y, 0, seed), 30).labels()) == 1


def test_known_labels_count_beyond_the_landmarks():
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(11).permutation(len(y))
    X, y = X[order], y[order]
    clusterer = ActiveClusterer(X, clusterer=DefaultModel(most_landmarks=120))
    clusterer.tell_many(label_links(dict(enumerate(map(str, y[:1400])))))
    nearest = KNeighborsClassifier(1).fit(X[:1400], y[:1400]).score(X[1400:], y[1400:])
    assert scores(y[1400:], clusterer.labels()[1400:])["accuracy"] > nearest - 0.015


@pytest.mark.parametrize("seed", SEEDS)
def test_a_wrong_join_is_checked_before_the_clusters_are_called_settled(seed):
    X, y = make_blobs(240, 16, centers=6, cluster_std=4, random_state=seed)
    slipped = False
    with Session(X) as session:
        while not (progress := session.progress()).settled:
            assert progress.n_answers < 120
            i, j = session.ask()
            session.tell(i, j, y[i] == y[j] or not slipped)
            slipped |= y[i] != y[j]
        accuracy = scores(y, session.labels())["accuracy"]
    assert slipped and accuracy > 0.97
    assert 0.9 <= progress.accuracy_range[0] <= accuracy
    assert "drawn at random" in progress.advice


@pytest.mark.parametrize("seed", SEEDS)
def test_the_accuracy_shown_is_true_where_classes_overlap(seed):
    X, y = make_blobs(208, 30, centers=2, cluster_std=22, random_state=seed)
    with Session(X) as session:
        for count in range(200):
            session.tell(*(pair := session.ask()), y[pair[0]] == y[pair[1]])
            progress, accuracy = session.progress(), scores(y, session.labels())["accuracy"]
            assert count < 50 or progress.accuracy < accuracy + 0.12
            assert not progress.settled or accuracy > max(0.9, progress.accuracy - 0.05)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_correction_changes_only_the_clusters_that_it_names(seed):
    X, _ = make_blobs(240, 16, centers=6, cluster_std=5, random_state=seed)
    with Session(X) as session:
        before = session.labels()
        session.confirm(0, np.flatnonzero(before == 0)[:24].tolist())
        session.refresh()
        assert np.mean(session.labels() != before) < 0.05
        session.undo()
        session.merge(1, 2)
        assert np.mean(session.labels() != np.where(before == 1, 2, before)) < 0.05


@pytest.mark.parametrize("width", [8, 300])
def test_new_rows_of_an_unseen_class_or_far_out_of_range_are_not_trusted(width):
    X, y = make_blobs(750, width, centers=5, random_state=11)
    seen, alike = X[y < 4][:450], X[y < 4][450:]
    clusterer = ActiveClusterer(seen)
    labels, confidence = clusterer.predict(alike)
    assert np.mean(labels >= 0) > 0.98 and confidence.mean() > 0.85
    for strange in (X[y == 4], 100 * alike):
        assert set(clusterer.predict(strange)[0]) == {-1}


@pytest.mark.parametrize("column", [0, 1])
@pytest.mark.parametrize("prepare", [np.asarray, scale])
def test_one_wild_cell_does_not_erase_a_column(column, prepare):
    y = np.arange(300) % 3
    X = np.random.default_rng(11).normal(size=(300, 3)) / 2 + np.outer(6 * y, [1, 0, 0])
    X[0, column] = 9999
    labels = ActiveClusterer(prepare(X), 3).labels()
    assert adjusted_rand_score(y[1:], labels[1:]) == 1


def test_a_cluster_with_hundreds_of_anchors_does_not_lose_its_items_to_one_with_a_single():
    X, y = make_blobs([900, 6], centers=[[0, 0], [12, 0]], random_state=11)
    clusterer, (first, *rest) = ActiveClusterer(X, 2), np.flatnonzero(y == 0)
    clusterer.tell_many((first, item, True) for item in rest[:500])
    assert adjusted_rand_score(y, clusterer.labels()) == 1
    assert clusterer.confidence()[rest[500:]].mean() > 0.89


@pytest.mark.parametrize("seed", SEEDS)
def test_answers_find_the_columns_that_matter_whatever_their_units(seed):
    X, y = load_wine(return_X_y=True)
    labels = ActiveClusterer(X, 3, seed).run(Oracle(y), 60).labels()
    assert adjusted_rand_score(y, labels) > 0.9


@pytest.mark.parametrize("seed", SEEDS)
def test_a_few_items_with_an_extreme_value_are_asked_about(seed):
    X, y = make_blobs(1000, 8, centers=3, cluster_std=3, random_state=seed)
    rare = np.flatnonzero(y == 0)[:3]
    X[rare, 0], y[rare] = [900, 1000, 1100], 3
    labels = ActiveClusterer(X, seed=seed).run(Oracle(y), 40).labels()
    assert np.flatnonzero(labels == labels[rare[0]]).tolist() == rare.tolist()


def test_the_kernel_stays_on_the_device_and_a_question_makes_few_trips_to_it(monkeypatch):
    X, y = make_blobs(2000, 8, centers=3, cluster_std=5, random_state=11)
    clusterer, moved = ActiveClusterer(X), {"device_put": [], "device_get": []}

    def counted(move, sizes, tree):
        sizes.append(sum(map(np.size, jax.tree.leaves(tree))))
        return move(tree)

    for name, sizes in moved.items():
        monkeypatch.setattr(jax, name, functools.partial(counted, getattr(jax, name), sizes))
    with jax.transfer_guard("disallow"):
        clusterer.run(Oracle(y), 10).confidence()
        assert 0 < sum(size != 1 for size in moved["device_put"]) <= 3 * 10
        assert max(moved["device_put"]) < len(X) ** 2 / 50
        clusterer.run(Oracle(y), 15).confidence()
    # A refit sends the sparse square of its graph, and gets sums of the kernel's rows back.
    assert max(moved["device_put"]) < len(X) ** 2 / 3
    assert max(moved["device_get"]) < len(X) ** 2 / 10
    assert clusterer.state.log.checkpoint.n_answers > 15


@pytest.mark.parametrize("seed", [0, 1])
def test_random_known_pairs_improve_overlapping_classes_and_open_no_clusters(seed):
    X, y = make_blobs(800, 4, centers=6, cluster_std=5, random_state=seed)
    clusterer = ActiveClusterer(X)
    before = adjusted_rand_score(y, clusterer.labels())
    pairs = np.random.default_rng(seed).integers(len(X), size=(len(X), 2)).tolist()
    clusterer.add_known([(i, j, bool(y[i] == y[j])) for i, j in pairs if i != j], certain=True)
    after = adjusted_rand_score(y, clusterer.labels())
    assert after > before and len(set(clusterer.labels())) <= 12
    assert clusterer.estimated_accuracy() < after + 0.35


@pytest.mark.parametrize(("width", "spread"), [(100, 0.35), (500, 0.2)])
def test_classes_that_only_their_means_show_are_found_among_noisy_columns(width, spread):
    rng = np.random.default_rng(3)
    y = rng.integers(4, size=500)
    X = rng.normal(size=(500, width)) + rng.normal(0, spread, (4, width))[y]
    assert adjusted_rand_score(y, ActiveClusterer(X).labels()) > 0.85


def test_spot_checks_begin_once_nothing_moves_though_the_model_is_not_sure(monkeypatch):
    monkeypatch.setattr(spot_checks, "READY", 1.01)
    X, y = make_blobs(300, 4, centers=3, cluster_std=0.5, random_state=0)
    with Session(X) as session:
        session.run(Oracle(y), 30)
        assert not session.progress().n_checked
        session.run(Oracle(y), 30)
        assert session.progress().n_checked and not session.progress().settled
