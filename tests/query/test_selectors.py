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
