import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from ccjax.cluster import kmedoids as module
from ccjax.cluster.kmedoids import kmedoids, settle, spreads, swap_gains
from ccjax.constraints import contract
from ccjax.geometry.padding import pad

N, K = 100, 5
POINTS = np.random.default_rng(0).normal(size=(N, 3)).astype(np.float32)
DISTANCES = cdist(POINTS, POINTS)
CLASSES = np.random.default_rng(1).integers(K, size=N)


def true_links(n_pairs, seed=0):
    pairs = np.random.default_rng(seed).integers(N, size=(n_pairs, 2))
    same = CLASSES[pairs[:, 0]] == CLASSES[pairs[:, 1]]
    return contract(N, pairs[same], pairs[~same])


def problem_of(links):
    return module.problem_of(POINTS, links, False)


def loss(medoids):
    return DISTANCES[:, medoids].min(axis=1).sum()


def swapped(medoids, cluster, item):
    return np.where(np.arange(K) == cluster, item, medoids)


def test_swap_gains_are_the_change_in_loss():
    problem, medoids, candidates = problem_of(true_links(0)), np.arange(K), np.arange(10, 74)
    solution = settle(problem, medoids, np.zeros(128, int), False)
    expected = [
        [loss(medoids) - loss(swapped(medoids, cluster, item)) for item in candidates]
        for cluster in range(K)
    ]
    np.testing.assert_allclose(swap_gains(problem, solution, candidates), expected, atol=1e-3)


def test_spreads_sum_distances_within_clusters():
    members = pad(np.argsort(CLASSES), 128, fill=-1).reshape(2, 64)
    blocks = np.maximum(members, 0)
    expected = (DISTANCES * (CLASSES[:, None] == CLASSES)).sum(axis=0)[blocks]
    found = spreads(problem_of(true_links(0)), pad(CLASSES, 128), blocks, members)
    np.testing.assert_allclose(found, expected, 1e-4)


def test_no_swap_improves_the_result():
    fit = kmedoids(POINTS, true_links(0), K, np.random.default_rng(0))
    rivals = [loss(swapped(fit.medoids, c, item)) for c in range(K) for item in range(N)]
    assert min(rivals) > fit.losses[-1] - 1e-3


def test_alternation_is_the_textbook_loop():
    medoids = start = np.arange(K)
    for _ in range(50):
        labels = DISTANCES[:, medoids].argmin(axis=1)
        members = [np.flatnonzero(labels == c) for c in range(K)]
        medoids = [m[DISTANCES[np.ix_(m, m)].sum(axis=0).argmin()] for m in members]
    fit = kmedoids(POINTS, true_links(0), K, np.random.default_rng(0), start=start, swaps=False)
    np.testing.assert_array_equal(fit.medoids, medoids)


@pytest.mark.parametrize("n_pairs", [30, 150, 400, 1500])
def test_constraints_hold_and_the_loss_only_falls(n_pairs):
    for seed in range(4):
        links = true_links(n_pairs, seed)
        fit = kmedoids(POINTS, links, K, np.random.default_rng(seed), swaps=seed > 0)
        by_group = np.zeros(links.n_groups, int)
        by_group[links.group_of] = fit.labels
        np.testing.assert_array_equal(by_group[links.group_of], fit.labels)
        assert (np.diff(by_group[links.apart]) != 0).all()
        np.testing.assert_array_equal(fit.labels[fit.medoids], np.arange(K))
        assert fit.converged and (np.diff(fit.losses) < 0).all()
        paid = DISTANCES[np.arange(N), fit.medoids[fit.labels]]
        assert fit.losses[-1] == pytest.approx(paid.sum(), rel=1e-4)


def test_sampling_for_large_inputs_loses_little(monkeypatch):
    exact = kmedoids(POINTS, true_links(0), K, np.random.default_rng(0))
    monkeypatch.setattr(module, "_MOST_SWAPPED", 64)
    monkeypatch.setattr(module, "_UPDATE_BUDGET", 1000)
    monkeypatch.setattr(module, "_SHORTEST_LIST", 4)
    sampled = kmedoids(POINTS, true_links(0), K, np.random.default_rng(0))
    assert sampled.losses[-1] < 1.05 * exact.losses[-1]


def test_new_constraints_compile_nothing(caplog):
    fit = kmedoids(POINTS, true_links(5), K, np.random.default_rng(0))
    with jax.log_compiles():
        for n_pairs in range(0, 300, 20):
            fit = kmedoids(
                POINTS, true_links(n_pairs), K, np.random.default_rng(0), start=fit.medoids
            )
    assert "Compiling" not in caplog.text
