import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import entropy
from sklearn.datasets import make_blobs

from ccjax import ActiveClusterer
from ccjax.query import margin, npu
from ccjax.query.neighbourhoods import neighbourhoods

X, Y = make_blobs(60, centers=8 * np.eye(4), random_state=0)


def oracle(i, j):
    return Y[i] == Y[j]


@pytest.mark.parametrize("count", [4, None])
@pytest.mark.parametrize("selector", ["npu", "minmax", "explore_consolidate", "margin"])
def test_each_item_is_placed_before_the_next_is_begun(selector, count):
    loop = ActiveClusterer(X, count, selector=selector, clusterer="kmeans")
    for _ in range(16):
        found = neighbourhoods(loop.run(oracle, 1).state)
        assert len(loop.state.constraints.groups) <= len(found) + 1
        assert len({Y[members[0]] for members in found}) == len(found)


def test_minmax_asks_about_the_item_least_like_the_placed_ones():
    loop = ActiveClusterer(X, 4, selector="minmax", clusterer="pckmeans").run(oracle, 12)
    placed = np.concatenate(neighbourhoods(loop.state))
    similarity = np.exp(-cdist(X, X[placed], "sqeuclidean") / 10)
    item, other = loop.ask()
    assert item == similarity.max(axis=1).argmin()
    assert Y[other] == Y[placed[similarity[item].argmax()]]


def test_consolidating_takes_one_question_an_item_where_classes_are_clear():
    loop = ActiveClusterer(X, 4, selector="explore_consolidate", clusterer="pckmeans")
    assert [answer.same for answer in loop.run(oracle, 20).answers] == [False] * 6 + [True] * 14


def test_uncertainty_is_the_reference():
    leaves = npu.forest_leaves(X.astype("f4"), np.arange(60) % 3, np.random.default_rng(0))
    found = [[0, 5, 9], [1], [2, 7]]
    chances, worth = npu.uncertainty(leaves, *npu.memberships(found, 60))
    similarity = (leaves[:, :, None] == leaves[:, None]).mean(axis=0)
    for item in range(60):
        expected = np.array([similarity[item, members].mean() for members in found])
        expected = expected / expected.sum() if expected.any() else np.full(3, 1 / 3)
        np.testing.assert_allclose(chances[item, :3], expected, atol=1e-6)
        n_questions = np.sort(expected)[::-1] @ [1, 2, 3]
        assert worth[item] == pytest.approx(entropy(expected) / n_questions, abs=1e-5)


def test_labels_go_to_the_centres_and_then_to_the_least_margin():
    between = np.r_[X, [4 * np.eye(4)[:2].sum(axis=0)]]
    loop = ActiveClusterer(between, 4, selector=margin.least_margin, clusterer="logistic")
    for _ in range(4):
        item, others = loop.ask_many()
        assert not others
        loop.tell_label(item, Y[item])
    assert [loop.names()[label] for label in loop.labels()[:60]] == [str(y) for y in Y]
    assert loop.ask_many() == (60, [])
