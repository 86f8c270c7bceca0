import itertools

import numpy as np
import pytest
from scipy import linalg, sparse
from scipy.optimize import minimize
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

import ccjax
from ccjax.cluster import bisection
from ccjax.cluster.annealing import anneal
from ccjax.cluster.bisection import Cut, Dual, Levels, _Descent, descend, network_of
from ccjax.cluster.cosc import cosc, normalised_cut
from ccjax.constraints import contract
from ccjax.geometry.padding import pad


def random_graph(rng, n):
    weights = np.triu(rng.random((n, n)) * (rng.random((n, n)) < 0.3), 1)
    weights[np.arange(n - 1), np.arange(1, n)] += 0.05
    return weights + weights.T


def random_cut(rng, n=8):
    weights = random_graph(rng, n)
    edges = np.transpose(np.triu(weights).nonzero())
    return Cut(edges, weights[tuple(edges.T)], weights.sum(axis=1), np.array([[0, 5], [2, 3]]))


def spread(cut, f, mass):
    return cut.weights @ np.abs(np.diff(f[cut.edges]).ravel()) + mass * np.ptp(f)


def test_levels_match_the_definitions():
    rng = np.random.default_rng(0)
    cut, f, penalty = random_cut(rng), rng.normal(size=8), 0.7

    def worth(side):
        severed = cut.weights[np.not_equal(*side[cut.edges.T])].sum()
        balance = cut.volumes[side].sum() * cut.volumes[~side].sum() / cut.volumes.sum()
        return (severed + penalty * np.equal(*side[cut.apart.T]).sum()) / balance

    levels = Levels(cut, f)
    best = levels.best(penalty)
    assert best.worth == pytest.approx(min(worth(f > level) for level in np.sort(f)[:-1]))
    assert best.worth == pytest.approx(worth(best.side))
    above = spread(cut, f, 2 * penalty) - penalty * np.abs(np.diff(f[cut.apart])).sum()
    below = cut.volumes @ np.abs(f[:, None] - f) @ cut.volumes / (2 * cut.volumes.sum())
    assert best.worth <= levels.worth(penalty) == pytest.approx(above / below)
    # The linear model touches the objective at f.
    assert levels.pull(penalty) @ f == pytest.approx(spread(cut, f, 2 * penalty))


@pytest.mark.parametrize("mass", [0.0, 0.8])
def test_descend_solves_the_inner_problem(mass):
    rng = np.random.default_rng(1)
    cut, pull = random_cut(rng), 2 * rng.normal(size=8)
    pull -= pull.mean()
    dual = Dual(np.zeros((256, 1), np.float32), np.zeros((64, 1), np.float32))
    found = np.asarray(descend(network_of(cut), pad(pull[:, None], 64), mass, dual, 500)[0])[:8, 0]

    # The same problem with a variable for each absolute value and for the two extremes.
    def slack(x):
        f, bounds, (top, bottom) = x[:8], x[8:-2], x[-2:]
        gaps = np.diff(f[cut.edges]).ravel()
        return np.concatenate([bounds - gaps, bounds + gaps, top - f, f - bottom])

    slopes = np.concatenate([-pull, cut.weights, [mass, -mass]])
    expected = minimize(
        lambda x: slopes @ x + x[:8] @ x[:8] / 2,
        np.zeros(len(slopes)),
        constraints={"type": "ineq", "fun": slack},
        tol=1e-12,
    ).x[:8]
    assert np.ptp(expected) > 0.1
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_descent_never_raises_the_objective():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        descent = _Descent(random_cut(rng, 10), rng.normal(size=(16, 10)))
        worths = []
        for _ in range(6):
            worths.append([levels.worth(0.5) for levels in descent.levels])
            descent.run(0.5, n_steps=1)
        assert (np.diff(worths, axis=0) <= 0).all() and np.less(worths[-1], worths[0]).all()


def test_finds_the_enumerated_optimum():
    n, n_graphs, n_optimal = 14, 100, 0
    sides = np.array(list(itertools.product([False, True], repeat=n - 1)))[1:]
    sides = np.hstack([sides, np.zeros((len(sides), 1), bool)])
    for seed in range(n_graphs):
        rng = np.random.default_rng(seed)
        weights, hidden = random_graph(rng, n), sides[rng.integers(len(sides))]
        pairs = rng.integers(n, size=(seed % 7, 2))
        same = np.equal(*hidden[pairs.T])
        allowed = sides[((sides[:, pairs[:, 0]] == sides[:, pairs[:, 1]]) == same).all(axis=1)]
        volumes, severed = weights.sum(axis=1), np.sum(allowed @ weights * ~allowed, axis=1)
        best = np.min(severed / (allowed @ volumes) + severed / (~allowed @ volumes))
        graph = sparse.csr_array(weights)
        labels = cosc(graph, contract(n, pairs[same], pairs[~same]), 2, rng)
        np.testing.assert_array_equal(np.equal(*labels[pairs.T]), same)
        n_optimal += normalised_cut(graph, volumes, labels) <= best + 1e-9
    print(f"optimal on {n_optimal} of {n_graphs} graphs")
    assert n_optimal >= 0.95 * n_graphs


def test_lanczos_finds_the_second_eigenvector():
    rng = np.random.default_rng(0)
    weights = random_graph(rng, 40)
    volumes = weights.sum(axis=1)
    expected = linalg.eigh(np.diag(volumes) - weights, np.diag(volumes))[1][:, 1]
    found = bisection._by_lanczos(sparse.csr_array(weights), volumes, rng)
    assert abs(found @ (volumes * expected)) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_annealing_finds_planted_sides_and_keeps_cannot_links(seed):
    rng, planted = np.random.default_rng(seed), np.arange(200) < 70
    weights = random_graph(rng, 200) * np.where(planted[:, None] == planted, 1, 0.1)
    apart = np.array([[0, 100], [101, 1], [2, 3]])  # The last goes against the graph.
    leanings = [0.1 * rng.normal(size=200), np.sign(planted - 0.5 + rng.normal(size=200))]
    for side in anneal(sparse.csr_array(weights), weights.sum(axis=1), apart, np.array(leanings)):
        assert np.not_equal(*side[apart.T]).all()
        assert np.delete(side == planted, [2, 3]).mean() in (0, 1)


@pytest.mark.parametrize("graph", ["knn", "mutual_knn", "epsilon"])
@pytest.mark.parametrize("shape", ["blobs", "moons"])
def test_the_shortcuts_for_large_graphs_cut_as_well(monkeypatch, graph, shape):
    blobs = make_blobs(200, 16, centers=2, cluster_std=8, random_state=0)
    X, classes = blobs if shape == "blobs" else make_moons(200, noise=0.15, random_state=0)
    pairs = np.random.default_rng(0).permutation(200)[:60].reshape(-1, 2)
    same = np.equal(*classes[pairs.T])
    links = {"must_link": pairs[same], "cannot_link": pairs[~same]}
    thorough = ccjax.COSC(graph=graph, random_state=0).fit(X, **links)
    monkeypatch.setattr(bisection, "_MANY_VERTICES", 100)
    quick = ccjax.COSC(graph=graph, random_state=0).fit(X, **links)
    assert not quick.broken_constraints_
    # A mutual graph falls into crumbs, among which the search with more starts is luckier.
    assert graph == "mutual_knn" or quick.cut_ <= 1.1 * thorough.cut_ + 0.01


@pytest.mark.parametrize("graph", ["knn", "mutual_knn", "epsilon", "full"])
def test_every_graph_parts_two_moons(graph):
    X, classes = make_moons(60, noise=0.03, random_state=0)
    model = ccjax.COSC(graph=graph, n_neighbors=5, random_state=0)
    assert adjusted_rand_score(classes, model.fit_predict(X)) == 1


def test_splits_again_for_more_clusters():
    X, classes = make_blobs(60, 8, centers=5, random_state=0)
    assert adjusted_rand_score(classes, ccjax.COSC(5, random_state=0).fit_predict(X)) == 1


@pytest.mark.parametrize(("n_pairs", "least"), [(100, 0.65), (200, 0.90), (700, 0.99)])
def test_sonar(shared_data, n_pairs, least):
    with np.load(shared_data / "features" / "sonar.npz") as sonar:
        X, classes = sonar["X"], sonar["y"]
    scores = []
    for seed in range(10):
        pairs = np.random.default_rng(seed).permutation(np.transpose(np.triu_indices(208, 1)))
        pairs = pairs[:n_pairs]
        same = np.equal(*classes[pairs.T])
        model = ccjax.COSC(n_clusters=2, random_state=seed)
        model.fit(X, must_link=pairs[same], cannot_link=pairs[~same])
        assert not model.broken_constraints_
        scores.append(adjusted_rand_score(classes, model.labels_))
    print(f"mean ARI {np.mean(scores):.3f} at {n_pairs} pairs")
    assert np.mean(scores) >= least
