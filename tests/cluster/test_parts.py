"""Every clusterer and selector of the papers, as a part of the loop."""

import itertools
from collections import Counter

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import ccjax
from ccjax import methods

CLUSTERERS = [name for name in methods.CLUSTERERS if name != "default"]
SELECTORS = ["clk", "informative", "coherent", "npu", "minmax", "explore_consolidate", "margin"]
X, CLASSES = make_blobs(60, 8, centers=3, random_state=0)

pytestmark = pytest.mark.filterwarnings("ignore:Graph is not fully connected")


def oracle(i, j):
    return bool(CLASSES[i] == CLASSES[j])


# A classifier finds only the classes that it has been shown.
@pytest.mark.parametrize("clusterer", [name for name in CLUSTERERS if name != "logistic"])
def test_clusterer_finds_blobs_and_yields_to_answers(clusterer):
    loop = ccjax.ActiveClusterer(X, 3, selector="random", clusterer=clusterer, cycle=5)
    assert adjusted_rand_score(CLASSES, loop.run(oracle, 12).labels()) == 1
    # Four items that all differ cannot fit three clusters.
    for pair in itertools.combinations(np.flatnonzero(CLASSES == 0)[:4], 2):
        loop.tell(*pair, False)
    labels = loop.labels()
    for answer in set(loop.answers) - set(loop.set_aside()):
        assert (labels[answer.i] == labels[answer.j]) == answer.same


@pytest.mark.parametrize("clusterer", CLUSTERERS)
def test_clusterer_copes_with_fewer_groups_than_clusters(clusterer):
    loop = ccjax.ActiveClusterer(X[:4], 3, selector="random", clusterer=clusterer)
    loop.tell_many([(0, 1, True), (1, 2, True), (2, 3, True)])
    assert len(set(loop.labels())) == 1


@pytest.mark.parametrize("clusterer", CLUSTERERS)
def test_clusterer_has_no_dead_end_and_no_chain_joins_a_cannot_link(clusterer):
    for seed, order in enumerate(itertools.permutations([0.0, 10.0, 5.0])):
        a, b, middle = map(order.index, (0, 10, 5))
        loop = ccjax.ActiveClusterer(np.c_[list(order)], 2, seed, clusterer=clusterer)
        loop.tell_many([(a, middle, False), (b, middle, False)])
        assert loop.labels()[a] == loop.labels()[b] != loop.labels()[middle]
    loop = ccjax.ActiveClusterer(np.c_[:20.0], 2, clusterer=clusterer)
    loop.tell(0, 19, False)
    assert loop.labels()[0] != loop.labels()[19]


@pytest.mark.parametrize("selector", SELECTORS)
def test_selector_never_compares_or_swaps_in_a_duplicate(selector):
    twice = np.tile(X[:4], (2, 1))
    loop = ccjax.ActiveClusterer(twice, 3, selector=selector, clusterer="kmeans")
    shown = [frozenset((a.i % 4, a.j % 4)) for a in loop.run(lambda i, j: None, 100).answers]
    assert 0 < len(shown) == len(set(shown)) and all(len(pair) == 2 for pair in shown)


@pytest.mark.parametrize("selector", SELECTORS)
@pytest.mark.parametrize("reply", [oracle, lambda i, j: None], ids=["true", "unsure"])
def test_selector_never_repeats_and_ends(selector, reply):
    loop = ccjax.ActiveClusterer(X[:4], 3, selector=selector, clusterer="kmeans").run(reply, 100)
    asked = [frozenset(answer[:2]) for answer in loop.answers]
    assert 0 < len(asked) == len(set(asked)) <= 6
    assert loop.ask() is None


def test_clk_leaves_every_item_a_cluster_to_go_to():
    loop = ccjax.ActiveClusterer(X, 3, selector="clk", clusterer="kmedoids_alternate", cycle=6)
    loop.run(lambda i, j: i % 3 == j % 3, 40)
    refusals = Counter(item for answer in loop.answers if not answer.same for item in answer[:2])
    assert max(refusals.values()) == 2


def test_the_most_informative_item_lies_between_clusters():
    line = np.array([0, 1, 2, 5.4, 9, 10, 11])[:, None]
    assert 3 in ccjax.ActiveClusterer(line, 2, selector="informative", clusterer="kmeans").ask()


def test_coherence_changes_the_questions_in_many_dimensions():
    features = np.random.default_rng(0).normal(size=(60, 200))
    asked = []
    for selector in ("informative", "coherent"):
        loop = ccjax.ActiveClusterer(features, 3, selector=selector, clusterer="kmeans")
        loop.tell(0, 1, True)
        asked.append(loop.ask())
    assert asked[0] != asked[1]


def test_propagation_settles_two_classes_in_one_question_less_than_items():
    classes = np.arange(208) < 97  # As in Sonar. Random questions do not look at features.
    features = np.random.default_rng(0).normal(size=(208, 2))
    loop = ccjax.ActiveClusterer(features, 2, selector="random", clusterer="kmeans", cycle=1000)
    loop.run(lambda i, j: bool(classes[i] == classes[j]), 1000)
    assert len(loop.answers) == 207
    relation, pairs = loop.state.constraints.relation, list(itertools.combinations(range(208), 2))
    assert sum(relation(i, j) == (classes[i] == classes[j]) for i, j in pairs) == 21_528
