import numpy as np
import pytest
from sklearn.datasets import make_blobs

from ccjax import ActiveClusterer, loop
from ccjax.models.default import DefaultModel

X, KINDS = make_blobs(120, 6, centers=3, cluster_std=5, random_state=0)


def oracle(i, j):
    return KINDS[i] == KINDS[j]


def seen(state):
    return state.labels.tolist(), state.confidence.tolist(), loop.propose(state)


def test_states_never_change_and_follow_from_their_logs():
    settings = loop.settings(cycle=6)
    states = [loop.init(X, settings, seed=1)]
    looks = [seen(states[0])]
    for _ in range(14):
        item, (other,), _ = loop.propose(states[-1])
        loop.tell(states[-1], [(item, other, not oracle(item, other))])  # A path not taken.
        state = loop.tell(states[-1], [(item, other, oracle(item, other))])
        states.append(loop.refit(state) if loop.is_due(state) else state)
        looks.append(seen(states[-1]))
    assert [seen(state) for state in states] == looks
    assert [seen(loop.undo(state)) for state in states[1:]] == looks[:-1]
    assert [seen(loop.resume(X, settings, 1, state.log)) for state in states[::4]] == looks[::4]


def test_undo_also_takes_back_what_a_learner_made_of_the_answer():
    clusterer = ActiveClusterer(X, 3, learner=lambda state: state.features * 2, cycle=3)
    before = seen(clusterer.run(oracle, 5).state)
    np.testing.assert_array_equal(clusterer.run(oracle, 1).state.features, X * 4)
    clusterer.undo()
    np.testing.assert_array_equal(clusterer.state.features, X * 2)
    assert seen(clusterer.state) == before


def test_resuming_from_the_answers_repeats_the_run():
    first, resumed = ActiveClusterer(X).run(oracle, 35), ActiveClusterer(X)
    resumed.replace_answers(first.answers)
    assert resumed.ask() == first.ask()
    np.testing.assert_array_equal(resumed.confidence(), first.confidence())


def test_the_papers_methods_do_not_pay_for_the_default_model(monkeypatch):
    monkeypatch.setattr(DefaultModel, "fit", lambda *_: pytest.fail("It was fitted."))
    clusterer = ActiveClusterer(X, 3, selector="nearest_furthest", clusterer="kmedoids")
    assert len({*clusterer.run(oracle, 20).labels()}) == 3


def test_any_part_may_consult_the_default_models_beliefs():
    clusterer = ActiveClusterer(X, 3, clusterer=lambda state: state.beliefs.labels)
    assert len({*clusterer.run(oracle, 20).labels()}) >= 3
    assert 0 < clusterer.estimated_accuracy() <= 1


def test_the_model_starts_afresh_once_answers_have_overruled_a_guess():
    kinds = np.arange(120) % 6
    noise = np.random.default_rng(0).normal(size=(120, 6)) / 10

    class Guesser:
        def train(self, state, weights):
            return "overruled"

        def transform(self, inputs, weights):
            return 5 * np.eye(6)[kinds] + noise

        def trust(self, weights):
            return 1.0 if weights else 0.5

    guessed = 5 * np.eye(6)[kinds % 2] + noise
    state = loop.init(guessed, loop.settings(learner=Guesser()))
    state = loop.refit(loop.tell(state, [(0, 2, False)]))
    assert len({*zip(kinds, state.labels, strict=True)}) == len(state.labels_in_use) == 6
