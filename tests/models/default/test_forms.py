import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from ccjax import ActiveClusterer
from ccjax.models.default import forms


def spend(X, y, seed, seconds, most_others):
    """Answers for so long. Returns the ARI, and how many others each question showed."""
    clusterer, shown = ActiveClusterer(X, seed=seed), []
    while seconds > 0 and (
        q := clusterer.ask_many(most_others) if most_others else clusterer.ask()
    ):
        item, others = q[0], np.atleast_1d(q[1]).astype(int)
        assert len({item, *others}) == 1 + len(others) <= 1 + (most_others or 1)
        shown.append(len(others))
        if len(others):
            same = y[others] == y[item]
            clusterer.tell_many(
                [(item, int(j), bool(s)) for j, s in zip(others, same, strict=True)]
            )
            seconds -= forms.screen_seconds(same.astype(float))[-1]
        else:
            clusterer.tell_label(item, f"kind {y[item]}")
            seconds -= forms.naming_seconds(y.max() + 1)
    return adjusted_rand_score(y, clusterer.labels()), np.array(shown)


def test_the_assumed_costs():
    assert forms.screen_seconds(np.array([1, 0, 1, 1.0])).tolist() == [2, 3, 3.5, 4]
    assert forms.naming_seconds(16) == 3


def test_among_overlapping_classes_names_are_asked_for_and_save_time():
    gains = []
    for seed in range(2):
        X, y = make_blobs(200, 12, centers=8, cluster_std=7.5, random_state=seed)
        mixed, shown = spend(X, y, seed, 240, 24)
        assert np.mean(shown == 0) > 0.25
        gains.append(mixed - spend(X, y, seed, 240, None)[0])
    assert np.mean(gains) > 0


@pytest.mark.parametrize("most_others", [1, 3, 24])
def test_screens_come_where_classes_only_touch_and_keep_to_their_size(most_others):
    X, y = make_blobs(300, 2, centers=[[0, 0], [4, 0], [0, 4]], random_state=most_others)
    ari, shown = spend(X, y, 0, 120, most_others)
    assert (shown.max() > 1) == (most_others > 1)
    assert ari > 0.8
