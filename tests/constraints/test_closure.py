import itertools

import numpy as np
import pytest

from ccjax import InconsistentConstraints, InputError
from ccjax.constraints import Answer, Constraints, contract
from ccjax.constraints.closure import Contradiction

N = 7


def colourings(answers, k):
    """Every way to give N items k classes that honours the answers."""
    labels = np.array(list(itertools.product(range(k), repeat=N)))
    for answer in answers:
        labels = labels[(labels[:, answer.i] == labels[:, answer.j]) == answer.same]
    return labels


def random_answers(rng, count):
    pairs = (rng.choice(N, 2, replace=False).tolist() for _ in range(count))
    return [Answer(i, j, bool(rng.random() < 0.2)) for i, j in pairs]


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("seed", range(15))
def test_deductions_and_contradictions_agree_with_enumeration(k, seed):
    constraints = Constraints(N, k)
    for answer in random_answers(np.random.default_rng(seed), 16):
        try:
            constraints.add(answer)
        except Contradiction as clash:
            assert set(clash.answers) <= set(constraints.answers)
            assert len(colourings([*clash.answers, answer], k)) == 0
    for i, j in itertools.combinations(range(N), 2):
        relation = constraints.relation(i, j)
        if relation is not None:
            labels = colourings(constraints.explain(i, j), k)
            assert ((labels[:, i] == labels[:, j]) == relation).all()
        elif k == 2:
            labels = colourings(constraints.answers, k)
            assert len(set(labels[:, i] == labels[:, j])) == 2


def test_the_last_class_is_deduced_only_when_k_is_known():
    pairs = [(0, 1), (0, 2), (1, 2), (3, 0), (3, 1)]
    answers = [Answer(i, j, False) for i, j in pairs]
    assert Constraints(4, 3, answers).relation(2, 3) is True
    assert Constraints(4, 4, answers).relation(2, 3) is None
    assert Constraints(4, None, answers).relation(2, 3) is None


def test_two_classes_are_settled_by_one_question_less_than_there_are_items():
    rng = np.random.default_rng(0)
    classes = rng.integers(2, size=60)
    constraints = Constraints(60, 2)
    for i, j in rng.permutation(list(itertools.combinations(range(60), 2))).tolist():
        if constraints.relation(i, j) is None:
            constraints.add(Answer(i, j, bool(classes[i] == classes[j])))
    assert len(constraints.answers) == 59


def test_links_match_relations():
    answers = [Answer(0, 1, True), Answer(4, 2, True), Answer(1, 2, False), Answer(0, 4, False)]
    group_of, apart = Constraints(6, None, answers).links()
    assert group_of.tolist() == [0, 0, 1, 2, 1, 3]
    assert apart.tolist() == [[0, 1]]


def test_contract_names_the_pairs_that_clash():
    with pytest.raises(InconsistentConstraints, match=r"must-link \(1, 2\).*cannot-link") as error:
        contract(5, {(0, 1), (1, 2), (3, 4)}, [(0, 2)])
    assert error.value.pairs == [(0, 1, True), (1, 2, True), (0, 2, False)]


@pytest.mark.parametrize("pairs", [[(0, 5)], [(-1, 2)], [0, 1], [(0.5, 1)], [("a", "b")]])
def test_contract_refuses_what_is_not_a_pair_of_items(pairs):
    with pytest.raises(InputError, match="must_link"):
        contract(5, pairs)
