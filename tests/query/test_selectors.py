import numpy as np
from sklearn.datasets import make_blobs

from ccjax import ActiveClusterer


def test_nearest_furthest_asks_each_medoid_about_its_two_extremes():
    X, y = make_blobs(60, 4, centers=3, random_state=0)
    loop = ActiveClusterer(X, 3, selector="nearest_furthest", clusterer="kmedoids", cycle=20)
    labels, medoids = loop.state.clustering
    expected = set()
    for medoid in medoids:
        members = np.flatnonzero(labels == labels[medoid])
        by_distance = members[np.linalg.norm(X[members] - X[medoid], axis=1).argsort()]
        expected |= {(medoid, by_distance[1]), (medoid, by_distance[-1])}
    loop.run(lambda i, j: y[i] == y[j], 6)
    assert {answer[:2] for answer in loop.answers} == expected


def test_random_pairs_are_never_already_known():
    X, y = make_blobs(25, 4, centers=2, cluster_std=5, random_state=0)
    loop = ActiveClusterer(X, 2, selector="random").run(lambda i, j: y[i] == y[j], 100)
    assert len(loop.answers) == 24


def test_two_medoids_of_one_class_are_found_out_and_one_gives_way():
    X, y = make_blobs([30, 10, 10], centers=[[0, 0], [30, 0], [30, 10]], random_state=0)
    n_missing = 0
    for seed in range(8):
        loop = ActiveClusterer(
            X, 3, seed, selector="medoids_first", clusterer="kmedoids_alternate", cycle=8
        )
        medoids = loop.state.clustering.medoids
        assert {*loop.ask()} <= {*medoids}
        n_missing += len({*y[medoids]}) < 3
        loop.run(lambda i, j: y[i] == y[j], 24)
        assert len({*y[loop.state.clustering.medoids]}) == 3
    assert n_missing
