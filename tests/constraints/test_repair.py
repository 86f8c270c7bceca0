import numpy as np

from ccjax.cluster.numbering import renumber
from ccjax.constraints import Answer, Constraints
from ccjax.constraints.repair import honour

LINE = np.arange(6.0)[:, None]
LABELS = np.array([0, 0, 1, 1, 2, 2])


def test_a_split_group_follows_its_majority_and_nothing_else_moves():
    constraints = Constraints(6, 3, [Answer(2, 3, True), Answer(3, 5, True)])
    assert honour(LABELS, constraints, LINE).tolist() == [0, 0, 1, 1, 2, 1]


def test_clusters_are_added_only_when_the_answers_need_them():
    pairs = [(a, b) for a in range(4) for b in range(a)]
    assert len(set(honour(LABELS, Constraints(6, None, [Answer(0, 1, False)]), LINE))) == 3
    repaired = honour(LABELS, Constraints(6, None, [Answer(a, b, False) for a, b in pairs]), LINE)
    assert len(set(repaired[:4])) == len(set(repaired)) == 4


def test_numbers_follow_the_largest_overlap_and_new_clusters_take_unused_ones():
    earlier = np.array([4, 4, 0, 0, 0, -1])
    assert renumber(np.array([9, 9, 8, 8, 7, 7]), earlier).tolist() == [4, 4, 0, 0, 1, 1]
