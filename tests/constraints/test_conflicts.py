import itertools

import numpy as np
import pytest

from ccjax.constraints import Answer, Resolver


def replay(answers, n_items=8, n_clusters=None):
    log = Resolver(n_items, n_clusters)
    for answer in answers:
        log.append(answer)
    return log


def relations(log):
    return [log.constraints.relation(*pair) for pair in itertools.combinations(range(8), 2)]


def test_the_least_expected_answer_yields():
    odd = Answer(1, 2, True, expected=0.1)
    log = replay([Answer(0, 1, True, expected=0.9), odd, Answer(0, 2, False)])
    assert log.set_aside() == [odd]
    assert log.constraints.relation(1, 2) is False


def test_two_answers_outvote_one_and_bring_the_first_back():
    bridge = Answer(1, 2, True, expected=0.8)
    sure = [Answer(0, 1, True, certain=True), Answer(2, 3, True, certain=True)]
    log = replay([*sure, bridge, Answer(0, 2, False)])
    assert log.set_aside() == [Answer(0, 2, False)]
    log.append(Answer(1, 3, False))
    assert log.set_aside() == [bridge]


def test_a_certain_answer_beats_many_and_a_later_one_beats_it():
    many = [Answer(0, 1, True, expected=0.99)] * 3
    log = replay([*many, Answer(0, 1, False, certain=True)])
    assert log.set_aside() == many
    log.append(Answer(0, 1, True, certain=True))
    assert log.set_aside() == [Answer(0, 1, False, certain=True)]


def test_objections_name_the_answers_and_change_nothing():
    chain = [Answer(0, 1, True), Answer(1, 2, True)]
    log = replay([*chain, Answer(3, 4, True)])
    assert sorted(log.objections(Answer(0, 2, False))) == chain
    assert log.objections(Answer(0, 3, False)) == []
    assert log.constraints.relation(0, 3) is None


@pytest.mark.parametrize(("k", "n_aside"), [(3, 1), (4, 0)])
def test_with_many_classes_a_conflict_drops_elimination_and_no_answer(k, n_aside):
    *refusals, last = [Answer(i, j, False) for i, j in itertools.combinations(range(k + 1), 2)]
    log = replay(refusals, n_clusters=k)
    assert log.constraints.relation(k - 1, k) is True
    log.append(last)
    assert len(log.set_aside()) == n_aside
    log.truncate(len(refusals))
    assert log.constraints.relation(k - 1, k) is True


@pytest.mark.parametrize("n_clusters", [None, 1, 2, 3, 4])
@pytest.mark.parametrize("seed", range(10))
def test_any_telling_and_undoing_equals_a_replay(n_clusters, seed):
    rng = np.random.default_rng(seed)
    log = Resolver(8, n_clusters)
    for _ in range(40):
        if rng.random() < 0.2:
            log.truncate(max(len(log.answers) - 1, 0))
            continue
        i, j = rng.choice(8, 2, replace=False).tolist()
        same = [True, False, False, None][rng.integers(4)]
        answer = Answer(i, j, same, bool(rng.random() < 0.15), rng.random())
        log.append(answer)
        if answer.certain and same is not None and n_clusters != 1:
            assert log.constraints.relation(i, j) == same
    again = replay(log.answers, n_clusters=n_clusters)
    assert relations(log) == relations(again)
    assert log.set_aside() == again.set_aside()
    for answer in log.answers:
        if answer.same is not None and answer not in log.set_aside():
            assert log.constraints.relation(answer.i, answer.j) == answer.same


@pytest.mark.parametrize("n_clusters", [None, 5])
@pytest.mark.parametrize("seed", range(10))
def test_answers_that_lie_on_no_cycle_sway_no_conflict(n_clusters, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    pairs = (rng.choice(40, 2, replace=False).tolist() for _ in range(80))
    answers = [Answer(i, j, rng.random() < 0.5, rng.random() < 0.1, rng.random()) for i, j in pairs]
    pruned = replay(answers, 40, n_clusters)
    monkeypatch.setattr(Resolver, "_contested", lambda self, positions: positions)
    assert pruned.losers and pruned.losers == replay(answers, 40, n_clusters).losers


def test_a_copy_and_its_original_go_their_own_ways():
    start = [Answer(0, 1, True), Answer(1, 2, False), Answer(3, 4, False)]
    ours, theirs = [Answer(0, 3, True), Answer(2, 5, False)], [Answer(2, 4, True)]
    original = replay(start)
    copy = original.copy()
    for log, answers in ((original, ours), (copy, theirs)):
        for answer in answers:
            log.append(answer)
    for log, answers in ((original, ours), (copy, theirs)):
        alone = replay(start + answers)
        assert relations(log) == relations(alone)
        assert log.constraints.groups == alone.constraints.groups
