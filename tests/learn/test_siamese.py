import itertools

import jax
import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import ccjax
from ccjax.constraints import contract
from ccjax.learn import siamese
from ccjax.learn.siamese import Siamese, SiameseLearner, Tower, new_pairs, pair_loss

X = np.random.default_rng(0).normal(size=(90, 12)).astype(np.float32)
CLASSES = X[:, 3] > 0


def true_pairs(count, seed=0):
    pairs = np.random.default_rng(seed).integers(90, size=(count, 2))
    return pairs, np.equal(*CLASSES[pairs.T])


@pytest.fixture(scope="module")
def parameters():
    return siamese._initial(jax.random.key(0), X[:1]).parameters


def test_the_loss_is_equation_one(parameters):
    pairs, same = true_pairs(20)
    places = np.asarray(jax.jit(Tower().apply)(parameters, X))
    d = np.linalg.norm(places[pairs[:, 0]] - places[pairs[:, 1]], axis=1)
    expected = np.sum(same * d**2 + ~same * np.maximum(1 - d, 0) ** 2) / (2 * 20)
    assert places.shape == (90, 2)
    assert pair_loss(parameters, X[pairs], same) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("same", [True, False])
def test_identical_rows_give_finite_weights(same):
    weights = siamese._initial(jax.random.key(0), X[:1])
    weights, loss = siamese._step(weights, X[np.zeros((20, 2), int)], np.full(20, same))
    assert loss == pytest.approx(0 if same else 0.5, abs=1e-4)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(weights))


def test_a_round_waits_for_enough_pairs():
    network = Siamese(X, n_epochs=1)
    assert not network.train(*true_pairs(399))
    assert network.train(*true_pairs(400))


def test_it_learns_and_survives_12_000_pairs():
    network = Siamese(X, n_epochs=2)
    for seed in range(30):
        network.train(*true_pairs(400, seed))
    assert np.abs(network.embedding()).max() < 10
    labels = KMeans(2, random_state=0).fit_predict(network.embedding())
    assert adjusted_rand_score(CLASSES, labels) > 0.95


def test_a_round_that_fails_held_out_pairs_is_undone(monkeypatch):
    network = Siamese(X, n_epochs=1)
    before = network.embedding()

    def diverge(weights, *batch):
        return jax.tree.map(lambda leaf: np.full_like(leaf, 1e9), weights), np.nan

    monkeypatch.setattr(siamese, "_step", diverge)
    network.train(*true_pairs(400))
    assert network.outcomes == ["overfitted"]
    np.testing.assert_array_equal(network.embedding(), before)


def test_training_stops_when_the_loss_no_longer_falls(monkeypatch):
    steps = []
    monkeypatch.setattr(siamese, "_step", lambda weights, *_: (steps.append(1) or weights, 1.0))
    Siamese(X).train(*true_pairs(400))
    assert len(steps) == 11 * 18


def test_new_pairs_are_those_newly_implied():
    before, now = contract(6, [(0, 1)], [(1, 2)]), contract(6, [(0, 1), (2, 3)], [(1, 2), (4, 0)])
    pairs, same = new_pairs(now, before, np.random.default_rng(0))
    found = dict(zip(map(tuple, np.sort(pairs).tolist()), same.tolist(), strict=True))
    assert found == {(2, 3): True, **dict.fromkeys(itertools.product((0, 1), (3, 4)), False)}


def test_in_the_loop_the_features_become_the_plane():
    loop = ccjax.ActiveClusterer(
        X, 2, selector="random", clusterer="plain_kmeans", learner=SiameseLearner(), cycle=20
    )
    assert loop.run(lambda i, j: bool(CLASSES[i] == CLASSES[j]), 20).state.features.shape[1] == 12
    assert loop.run(lambda i, j: bool(CLASSES[i] == CLASSES[j]), 40).state.features.shape[1] == 2
