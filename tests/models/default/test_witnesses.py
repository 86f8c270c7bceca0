import numpy as np
import pytest

from ccjax.models.default.witnesses import Forest

N = 40


def way_up(forest, node):
    return [] if node == N else [node, *way_up(forest, forest.parent[node])]


@pytest.fixture(params=range(6))
def case(request):
    rng = np.random.default_rng(request.param)
    chain = np.c_[0:20, 1:21][: 20 * (request.param % 2)]
    links, ranked = np.r_[chain, rng.integers(N, size=(5 * request.param, 2))], rng.permutation(N)
    return Forest(links, ranked), links, ranked, rng


def test_each_tree_spans_linked_nodes_and_hangs_from_its_best(case):
    forest, links, ranked, _ = case
    roots, rank = np.array([way_up(forest, node)[-1] for node in range(N)]), np.argsort(ranked)
    assert (roots[links[:, 0]] == roots[links[:, 1]]).all()
    assert (rank[roots] <= rank).all()
    for node in np.flatnonzero(roots != np.arange(N)):
        assert {node, forest.parent[node]} in map(set, links)


def test_branches_and_their_sums_match_a_walk(case):
    forest, *_, rng = case
    values = rng.normal(size=N)
    for node, total in enumerate(forest.sums(values)):
        below = [other for other in range(N) if node in way_up(forest, other)]
        assert sorted(forest.branch(node)) == below
        assert forest.branch(node)[0] == node
        assert total == pytest.approx(values[below].sum())


def test_a_path_counts_for_each_link_on_it(case):
    forest, *_, rng = case
    ends, values, expected = rng.integers(N, size=(30, 2)), rng.normal(size=30), np.zeros(N)
    for (a, b), value in zip(ends, values, strict=True):
        expected[[*{*way_up(forest, a)} ^ {*way_up(forest, b)}]] += value
    np.testing.assert_allclose(forest.along_paths(ends, values), expected, atol=1e-9)
