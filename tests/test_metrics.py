import itertools

import numpy as np
import pytest

from ccjax import metrics


def test_a_case_worked_out_on_paper():
    # 12 items are in their cluster's majority; of 136 pairs, 20 are rightly joined and 72 split.
    scores = metrics.score(list("xxxxxo" + "xooood" + "xxddd"), [0] * 6 + [1] * 6 + [2] * 5)
    assert scores.purity == pytest.approx(12 / 17)
    assert scores.rand == pytest.approx(92 / 136)
    assert scores.f_measure == pytest.approx(40 / 84)


@pytest.mark.parametrize("seed", range(5))
def test_pair_measures_match_counting_the_pairs(seed):
    classes, clusters = np.random.default_rng(seed).integers([[3], [5]], size=(2, 40))
    pairs = list(itertools.combinations(range(40), 2))
    truth, found = (np.array([x[i] == x[j] for i, j in pairs]) for x in (classes, clusters))
    both, chance = np.sum(truth & found), truth.sum() * found.sum() / len(pairs)
    mean = (truth.sum() + found.sum()) / 2
    scores = metrics.score(classes, clusters)
    assert scores.rand == pytest.approx(np.mean(truth == found))
    assert scores.f_measure == pytest.approx(both / mean)
    assert scores.ari == pytest.approx((both - chance) / (mean - chance))


def test_the_classes_under_other_numbers_score_one_and_splitting_fools_only_purity():
    assert metrics.score(list("aabbc"), [7, 7, 2, 2, 0]) == pytest.approx([1] * 5)
    split = metrics.score(list("aabbc"), range(5))
    assert (split.purity, split.ari, split.f_measure) == (1, 0, 0)


def test_empty_cells_and_nans_are_no_class():
    assert metrics.has_class(np.array(["a", ""]), 2).tolist() == [True, False]
    assert metrics.has_class(np.array([0.0, np.nan]), 2).tolist() == [True, False]
    assert not metrics.has_class(None, 2).any()
