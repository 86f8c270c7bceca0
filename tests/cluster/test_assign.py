import itertools

import jax
import numpy as np
import pytest

from ccjax.base.errors import InconsistentConstraints
from ccjax.cluster.assign import SearchGaveUp, assign, blocked, pack, reassign, workable
from ccjax.constraints import Links, colouring


def random_edges(rng, n, m, classes=None):
    pairs = np.transpose(np.triu_indices(n, 1))
    if classes is not None:
        pairs = pairs[classes[pairs[:, 0]] != classes[pairs[:, 1]]]
    return rng.permutation(pairs)[:m]


def feasible_labellings(n, k, apart):
    labellings = np.array(list(itertools.product(range(k), repeat=n)))
    return labellings[(labellings[:, apart[:, 0]] != labellings[:, apart[:, 1]]).all(axis=1)]


@pytest.mark.parametrize(("k", "n_edges", "mean_excess"), [(2, 6, 1e-6), (3, 13, 0.03)])
def test_agrees_with_enumeration(k, n_edges, mean_excess):
    rng = np.random.default_rng(0)
    excess, n_refused = [], 0
    for _ in range(400):
        costs, apart = rng.random((8, k)), random_edges(rng, 8, n_edges)
        options = feasible_labellings(8, k, apart)
        if len(options):
            labels = assign(costs, apart)
            assert (labels[apart[:, 0]] != labels[apart[:, 1]]).all()
            best = costs[np.arange(8), options].sum(axis=1).min()
            excess.append(costs[np.arange(8), labels].sum() / best - 1)
        else:
            with pytest.raises(InconsistentConstraints, match="impossible") as refusal:
                assign(costs, apart)
            named = np.array([pair[:2] for pair in refusal.value.pairs])
            assert not len(feasible_labellings(8, k, named))
            n_refused += 1
    assert 40 < n_refused < 360
    assert np.mean(excess) < mean_excess


@pytest.mark.parametrize(("k", "n_edges"), [(3, 450), (3, 1000), (5, 1000)])
def test_finds_planted_colourings_from_useless_costs(k, n_edges):
    rng = np.random.default_rng(1)
    apart = random_edges(rng, 200, n_edges, classes=rng.integers(k, size=200))
    labels, _ = colouring.colour(rng.random((200, k)), apart)
    assert not colouring.broken(labels, apart).any()


def test_names_only_the_clash():
    rng = np.random.default_rng(2)
    wheel = [(i, (i + 1) % 5) for i in range(5)] + [(i, 5) for i in range(5)]
    others = 5 + random_edges(rng, 100, 400, classes=rng.integers(3, size=100))
    with pytest.raises(InconsistentConstraints) as refusal:
        assign(rng.random((105, 3)), np.concatenate([wheel, others]))
    assert [pair[:2] for pair in refusal.value.pairs] == wheel


def test_giving_up_is_not_called_impossible(monkeypatch):
    monkeypatch.setattr(colouring, "_MOST_MOVES", 10)
    monkeypatch.setattr(colouring, "_MOST_RETREATS", 10)
    apart = random_edges(np.random.default_rng(3), 300, 3600)
    with pytest.raises(SearchGaveUp, match="gave up") as refusal:
        assign(np.zeros((300, 6)), apart)
    assert "impossible" not in str(refusal.value)


def test_reassign_keeps_constraints_and_never_costs_more():
    rng = np.random.default_rng(4)
    for thorough in [False, True] * 10:
        labels, costs = rng.integers(5, size=40), rng.random((40, 5), np.float32)
        apart = random_edges(rng, 40, 120, classes=labels)
        rivals = pack(apart, 40)
        new = np.asarray(reassign(costs, rivals, labels, thorough))
        assert not colouring.broken(new, apart).any()
        assert costs[np.arange(40), new].sum() <= costs[np.arange(40), labels].sum()
        closed = np.zeros((40, 5), bool)
        for a, b in apart:
            closed[a, new[b]] = closed[b, new[a]] = True
        np.testing.assert_array_equal(jax.jit(blocked, static_argnums=2)(rivals, new, 5), closed)


def test_of_two_rivals_the_one_with_less_to_lose_moves():
    costs = np.array([[0.0, 50, 50], [0, 1, 2]])
    assert colouring.colour(costs, np.array([[0, 1]])).labels.tolist() == [0, 1]
    assert colouring.colour(costs[::-1], np.array([[0, 1]])).labels.tolist() == [1, 0]


def test_bids_settle_more_clashes_than_a_round_holds():
    # 600 pairs all want the same of 20 clusters, and the second of each has less to lose.
    costs = np.tile(np.arange(20, dtype=np.float32), (1200, 1))
    costs[::2] *= 2
    rivals = pack(np.arange(1200).reshape(-1, 2), 1200)
    labels = reassign(costs, rivals, np.tile([18, 19], 600))
    np.testing.assert_array_equal(labels, np.tile([0, 1], 600))


def test_workable_drops_little():
    clique = np.transpose(np.triu_indices(4, 1))
    links, k = workable(Links(np.arange(6), clique), 3)
    assert (len(links.apart), k) == (5, 3)
    assert workable(Links(np.array([0, 0, 1]), clique[:0]), 3)[1] == 2
