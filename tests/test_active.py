import concurrent.futures
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from ccjax import ActiveClusterer, InputError
from ccjax.cluster.numbering import renumber
from ccjax.models.default import DefaultModel

SELECTORS = ["default", "random", "nearest_furthest"]


def blobs(n=120, k=3, spread=1.0, seed=0):
    return make_blobs(n, 6, centers=k, cluster_std=spread, random_state=seed)


def truthful(classes):
    return lambda i, j: classes[i] == classes[j]


def assert_honoured(clusterer):
    labels, aside = clusterer.labels(), clusterer.set_aside()
    for answer in clusterer.answers:
        if answer.same is not None and answer not in aside:
            first, second = labels[[answer.i, answer.j]]
            assert (first == second) == answer.same or first == second == -1


def test_digits_are_sorted_within_100_questions_and_200_compile_little():
    X, y = load_digits(return_X_y=True)
    clusterer = ActiveClusterer(X, 10)
    clusterer.labels()
    compiled = []

    def listen(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            compiled.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        assert adjusted_rand_score(y, clusterer.run(truthful(y), 100).labels()) >= 0.97
        clusterer.run(truthful(y), 100).confidence()
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert len(clusterer.answers) == 200
    assert 0 < len(compiled) <= 8


def test_the_question_stays_until_it_is_answered_and_returns_on_undo():
    X, y = blobs(spread=4)
    clusterer = ActiveClusterer(X, 3)
    for _ in range(20):
        pair = clusterer.ask()
        assert clusterer.ask() == pair
        assert set(pair) <= set(clusterer.upcoming())
        clusterer.tell(*pair, True)
        assert clusterer.ask() != pair
        assert [answer[:3] for answer in clusterer.undo()] == [(*pair, True)]
        assert clusterer.ask() == pair
        clusterer.tell(*pair, truthful(y)(*pair))


def test_equal_seeds_give_equal_runs_whenever_labels_are_read():
    X, y = blobs(spread=5)
    quiet, watched = ActiveClusterer(X, seed=3), ActiveClusterer(X, seed=3)
    quiet.run(truthful(y), 40)
    for _ in range(40):
        watched.run(truthful(y), 1).labels()
    assert quiet.answers == watched.answers
    assert adjusted_rand_score(quiet.labels(), watched.labels()) == 1


@pytest.mark.parametrize("n_clusters", [None, 2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_labels_honour_every_standing_answer_however_wild(n_clusters, seed):
    rng = np.random.default_rng(seed)
    clusterer = ActiveClusterer(blobs(30, spread=3)[0], n_clusters, seed)
    for _ in range(60):
        pair = clusterer.ask() if rng.random() < 0.5 else None
        pair = pair or rng.choice(30, 2, replace=False)
        clusterer.tell(
            *pair, [True, False, False, None][rng.integers(4)], certain=rng.random() < 0.1
        )
        if rng.random() < 0.15:
            clusterer.undo()
        assert_honoured(clusterer)
        assert ((clusterer.confidence() >= 0) & (clusterer.confidence() <= 1)).all()
    assert n_clusters != 2 or len(set(clusterer.labels())) <= 2


@pytest.mark.parametrize("selector", SELECTORS)
@pytest.mark.parametrize("n_clusters", [None, 2])
def test_four_items_and_a_large_budget_end_normally(selector, n_clusters):
    y = np.array([0, 1, 0, 1])
    clusterer = ActiveClusterer([[0], [1], [5], [6]], n_clusters, selector=selector)
    clusterer.run(truthful(y), 100)
    assert clusterer.ask() is None
    assert adjusted_rand_score(y, clusterer.labels()) == 1


@pytest.mark.parametrize("selector", SELECTORS)
def test_unsure_to_everything_ends_without_a_repeat_or_a_constraint(selector):
    clusterer = ActiveClusterer(blobs(12)[0], 3, selector=selector).run(lambda i, j: None, 100)
    pairs = [frozenset(answer[:2]) for answer in clusterer.answers]
    assert clusterer.ask() is None
    assert len(set(pairs)) == len(pairs) > 0
    assert not clusterer.state.constraints.groups


@pytest.mark.parametrize("selector", SELECTORS)
def test_duplicates_are_never_compared_nor_swapped_into_an_old_question(selector):
    X, y = blobs(8, spread=4)
    X, y = np.tile(X, (3, 1)), np.tile(y, 3)
    first = ActiveClusterer(X, 3, selector=selector).run(truthful(y), 4)
    resumed = ActiveClusterer(X, 3, seed=1, selector=selector)
    resumed.replace_answers(first.answers)
    resumed.run(truthful(y), 100)
    looks = [frozenset((answer.i % 8, answer.j % 8)) for answer in resumed.answers]
    assert len(set(looks)) == len(looks)
    assert {len(look) for look in looks} == {2}
    assert selector != "default" or adjusted_rand_score(y, resumed.labels()) == 1


def test_undoing_takes_back_what_the_answers_implied():
    clusterer = ActiveClusterer(blobs(10)[0])
    clusterer.tell(0, 1, True)
    clusterer.tell_many([(1, 2, True), (2, 3, False)])
    assert clusterer.state.constraints.relation(0, 3) is False
    assert len(clusterer.undo()) == 2
    assert [answer[:3] for answer in clusterer.answers] == [(0, 1, True)]
    assert clusterer.state.constraints.relation(0, 3) is None
    assert len(clusterer.undo()) == 1
    assert clusterer.undo() == []


def test_a_conflict_sets_aside_the_answer_that_the_data_speaks_against():
    X, y = blobs()
    (a, b), (c, *_) = np.flatnonzero(y == 0)[:2], np.flatnonzero(y == 1)
    clusterer = ActiveClusterer(X, 3)
    clusterer.tell(a, b, True)
    clusterer.tell(b, c, True)
    assert len(clusterer.objections(a, c, False)) == 2
    clusterer.tell(a, c, False)
    assert [answer[:3] for answer in clusterer.set_aside()] == [(b, c, True)]
    clusterer.tell(b, c, True, certain=True)
    assert clusterer.labels()[b] == clusterer.labels()[c]
    assert_honoured(clusterer)


def test_wrong_answers_are_found_out():
    X, y = blobs(200, 4, spread=2.5)
    mistaken, scores = [], []
    for seed in range(6):

        def careless(i, j, seed=seed):
            return (y[i] == y[j]) != (np.random.default_rng([seed, *sorted([i, j])]).random() < 0.1)

        clusterer = ActiveClusterer(X, 4, seed).run(careless, 150)
        scores.append(adjusted_rand_score(y, clusterer.labels()))
        mistaken += [a.same != (y[a.i] == y[a.j]) for a in clusterer.set_aside()]
    # With one answer in ten wrong, about one run in twenty goes astray.
    assert sorted(scores)[1] > 0.9
    assert len(mistaken) >= 30
    assert np.mean(mistaken) > 0.7


@pytest.mark.parametrize("k", [2, 7, 20])
def test_the_number_of_classes_is_found(k):
    X, y = blobs(240, k, spread=0.5)
    labels = ActiveClusterer(X).run(truthful(y), 60).labels()
    assert adjusted_rand_score(y, labels) == 1


def test_a_hundred_distinct_classes_are_counted_before_any_question():
    X, y = make_blobs(1750, 32, centers=100, random_state=0)
    assert adjusted_rand_score(y, ActiveClusterer(X).labels()) == 1


def test_among_many_classes_a_refused_item_is_not_compared_with_them_all():
    X, y = blobs(240, 60, spread=2.5)
    clusterer = ActiveClusterer(X, 60).run(truthful(y), 100)
    refused = [answer.i for answer in clusterer.answers if not answer.same]
    assert max(map(refused.count, refused)) < 15


def test_the_wanted_grouping_wins_over_the_obvious_one():
    rng = np.random.default_rng(0)
    wanted, obvious = rng.integers(2, size=(2, 240))
    X = np.c_[10 * obvious, 10 * obvious, 4 * wanted] + rng.normal(size=(240, 3)) / 2
    clusterer = ActiveClusterer(X, 2)
    assert adjusted_rand_score(obvious, clusterer.labels()) == 1
    assert adjusted_rand_score(wanted, clusterer.run(truthful(wanted), 25).labels()) > 0.95


def test_cluster_numbers_stay_and_a_moved_item_stays_moved():
    X, y = blobs()
    clusterer = ActiveClusterer(X, 3)
    numbers = np.array([clusterer.labels()[y == kind][0] for kind in range(3)])
    moved, host = np.flatnonzero(y == 0)[0], np.flatnonzero(y == 1)[0]
    clusterer.run(truthful(y), 5).tell(moved, host, True, certain=True)
    y[moved] = 1
    np.testing.assert_array_equal(clusterer.run(truthful(y), 40).labels(), numbers[y])


def test_given_pairs_teach_the_items_that_they_do_not_mention():
    X, y = blobs(240, 4, spread=2)
    X = np.c_[X, np.random.default_rng(0).normal(size=(240, 2)) * 25]
    clusterer = ActiveClusterer(X, 4)
    before = adjusted_rand_score(y[120:], clusterer.labels()[120:])
    pairs = np.random.default_rng(0).integers(120, size=(400, 2))
    clusterer.tell_many((i, j, y[i] == y[j]) for i, j in pairs if i != j)
    assert_honoured(clusterer)
    assert len(set(clusterer.labels())) == 4
    assert adjusted_rand_score(y[120:], clusterer.labels()[120:]) > before + 0.2


@pytest.mark.parametrize("seed", range(3))
def test_true_answers_never_force_more_clusters_than_classes(seed):
    X, y = blobs(240, 8, spread=12, seed=seed)
    clusterer = ActiveClusterer(X, 8)
    pairs = np.random.default_rng(seed).integers(50, size=(400, 2))
    clusterer.tell_many((i, j, y[i] == y[j]) for i, j in pairs if i != j)
    assert len(set(clusterer.labels())) <= 8
    assert_honoured(clusterer)


def test_items_past_the_landmarks_are_labelled_told_about_and_predicted():
    X, y = blobs(3000, 5)
    clusterer = ActiveClusterer(X[:2500], 5, clusterer=DefaultModel(most_landmarks=200))
    outsiders = np.flatnonzero(clusterer.state.fit.space.row_of < 0)[:6]
    clusterer.tell_many((i, j, y[i] == y[j]) for i, j in itertools.combinations(outsiders, 2))
    clusterer.run(truthful(y), 20)
    assert len(clusterer.state.fit.space) == 200
    assert (clusterer.state.fit.space.row_of[outsiders] >= 0).all()
    predicted, confidence = clusterer.predict(X[2500:])
    assert adjusted_rand_score(y, np.r_[clusterer.labels(), predicted]) > 0.99
    assert min(confidence.mean(), clusterer.estimated_accuracy()) > 0.9


def test_confirming_doubtful_outsiders_leaves_other_clusters_alone():
    rng = np.random.default_rng(0)
    y = rng.integers(8, size=4000)
    X = rng.normal(size=(4000, 60)) + 0.65 * rng.normal(size=(8, 60))[y]
    clusterer = ActiveClusterer(X, 8, clusterer=DefaultModel(most_landmarks=250))
    before, hub = clusterer.labels(), clusterer.confidence().argmax()
    kin = np.flatnonzero(y == y[hub])
    doubtful = kin[clusterer.confidence()[kin].argsort()[:40]]
    clusterer.tell_many((hub, item, True, True) for item in doubtful)
    assert adjusted_rand_score(y, clusterer.labels()) > adjusted_rand_score(y, before) - 0.05


@pytest.mark.parametrize("seed", range(20, 26))
def test_confidence_ranks_items_and_falls_with_accuracy(seed):
    estimates = []
    for spread in (1.6, 1.0):
        X, y = make_blobs(250, centers=2.2 * spread * np.eye(4, 6), random_state=seed)
        clusterer = ActiveClusterer(X, 4, seed).run(truthful(y), 60)
        right, confidence = renumber(clusterer.labels(), y) == y, clusterer.confidence()
        estimates.append(clusterer.estimated_accuracy())
        assert -0.15 < estimates[-1] - right.mean() < 0.1
    assert roc_auc_score(right, confidence) > 0.7
    assert estimates[0] > estimates[1] + 0.03


def test_a_run_stops_at_the_accuracy_asked_for():
    X, y = blobs(250, 4, spread=4)
    clusterer = ActiveClusterer(X, 4).run(truthful(y), 200, until=0.95)
    assert 0 < len(clusterer.answers) < 200
    assert clusterer.estimated_accuracy() >= 0.95
    assert (renumber(clusterer.labels(), y) == y).mean() > 0.9


def test_the_users_own_parts_are_called_and_kept_honest():
    X, _ = blobs(20)
    seen = []
    clusterer = ActiveClusterer(
        X,
        2,
        selector=lambda state: (0, state.n_answers + 1),
        clusterer=lambda state: np.zeros(20, int),
        learner=lambda state: seen.append(state.n_answers) or state.features[:, :3],
        cycle=4,
    )
    clusterer.run(lambda i, j: j % 2 == 0, 9)
    assert [answer.j for answer in clusterer.answers] == list(range(1, 10))
    assert seen == [4, 8]
    assert clusterer.state.features.shape == (20, 3)
    assert_honoured(clusterer)


def test_with_an_executor_asking_goes_on_while_a_refit_waits():
    X, y = blobs(spread=3)
    release = concurrent.futures.Future()
    with concurrent.futures.ThreadPoolExecutor(1) as executor:
        clusterer = ActiveClusterer(
            X, 3, learner=lambda _: release.result(), cycle=5, executor=executor
        )
        try:
            clusterer.run(truthful(y), 8)
        finally:
            release.set_result(X[:, :2])
        executor.submit(int).result()
        assert clusterer.state.features.shape == X.shape
        assert clusterer.refresh()
        assert clusterer.state.features.shape == (120, 2)
        assert clusterer.state.n_answers == 8
        assert_honoured(clusterer)


@pytest.mark.parametrize(
    "convert",
    [
        *(pd.DataFrame, jnp.asarray, sparse.csr_array, np.ndarray.tolist),
        *(lambda X: X.astype(int), lambda X: X + 1e9, lambda X: X * 1e200, lambda X: X * 1e-200),
    ],
)
def test_any_kind_of_array_gives_the_same_clusters(convert):
    X, y = blobs()
    assert adjusted_rand_score(y, ActiveClusterer(convert(X), 3).labels()) == 1


@pytest.mark.parametrize("X", [np.ones((1, 3)), np.ones((9, 3)), np.ones((9, 300))])
@pytest.mark.parametrize("n_clusters", [None, 1])
def test_one_distinct_item_leaves_nothing_to_ask(X, n_clusters):
    clusterer = ActiveClusterer(X, n_clusters)
    assert clusterer.ask() is None
    assert set(clusterer.labels()) == {0}
    assert np.isfinite(clusterer.estimated_accuracy())


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: ActiveClusterer([[0], [np.nan]]), "Row 1"),
        (lambda: ActiveClusterer([0, 1]), "one row per item"),
        (lambda: ActiveClusterer([["a"], ["b"]]), "real numbers"),
        (lambda: ActiveClusterer([[0], [1]], 3), "n_clusters"),
        (lambda: ActiveClusterer(np.arange(2000)[:, None], 1001), "limit is 1,000"),
        (lambda: ActiveClusterer([[0], [1]], selector="best"), "Choose from"),
        (lambda: ActiveClusterer([[0], [1]]).tell(0, 2, True), "from 0 to 1"),
        (lambda: ActiveClusterer([[0], [1]]).run(max, 1, until=95), "such as 0.95"),
        (lambda: ActiveClusterer([[0], [1]]).tell(1, 1, True), "two items"),
        (lambda: ActiveClusterer([[0], [1]]).tell(0, 1, "no"), "True, False or None"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
