import itertools

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from ccjax.cluster import pckmeans
from ccjax.constraints import contract
from ccjax.geometry.distances import normalise
from ccjax.geometry.padding import pad


def reference_step(points, links, order, centres, metric, learns_metric):
    """One iteration of the papers' objective, pair by pair."""

    def length(vector):
        return metric @ vector**2

    one = max(points, key=length)
    widest = one - max(points, key=lambda point: length(point - one))
    groups, apart = links.group_of, {*map(tuple, links.apart.tolist())}
    pairs = list(itertools.combinations(order, 2))
    must = [(i, j) for i, j in pairs if groups[i] == groups[j]]
    cannot = [(i, j) for i, j in pairs if tuple(sorted(groups[[i, j]].tolist())) in apart]
    costs = np.array([[length(point - centre) for centre in centres] for point in points])

    def broken(labels):
        parted = [points[i] - points[j] for i, j in must if labels[i] != labels[j]]
        return parted, [points[i] - points[j] for i, j in cannot if labels[i] == labels[j]]

    def loss(labels):
        parted, joined = broken(labels)
        fines = [*map(length, parted), *(max(length(widest) - length(v), 0) for v in joined)]
        return costs[range(len(points)), labels].sum() + (
            sum(fines) if learns_metric else len(fines)
        )

    labels = np.array([costs[groups == group].sum(axis=0).argmin() for group in groups])
    for item in order:
        options = [np.where(np.arange(len(points)) == item, c, labels) for c in range(len(centres))]
        labels = min(options, key=loss)
    centres = np.array([points[labels == c].mean(axis=0) for c in range(len(centres))])
    parted, joined = broken(labels)
    scatter = ((points - centres[labels]) ** 2).sum(axis=0) + sum(v**2 for v in parted)
    scatter += sum(widest**2 - v**2 for v in joined)
    floor = 1e-3 * (points**2).sum(axis=0)
    return labels, centres, len(points) / np.maximum(scatter, floor) if learns_metric else metric


@pytest.mark.parametrize("learns_metric", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_step_is_the_reference(seed, learns_metric):
    rng = np.random.default_rng(seed)
    points, classes = normalise(rng.normal(size=(40, 3)))[0], rng.integers(5, size=40)
    pairs = rng.integers(40, size=(60, 2))
    same = np.equal(*classes[pairs.T])
    links, metric = contract(40, pairs[same], pairs[~same]), rng.uniform(0.5, 2, 3).astype("f4")
    closure = pckmeans.close(links, 128, rng)
    old = pckmeans.Estimate(None, pad(points[:3], 3, 16), pad(metric, 16))
    new = pckmeans.step(pad(points, 128, 16), np.arange(128) < 40, closure, old, learns_metric)
    order = closure.items[closure.items < 40]
    expected = reference_step(points, links, order, points[:3], metric, learns_metric)
    np.testing.assert_array_equal(new.labels[:40], expected[0])
    np.testing.assert_allclose(new.centres[:, :3], expected[1], atol=1e-5)
    np.testing.assert_allclose(new.metric[:3], expected[2], rtol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_learned_metric_finds_classes_that_a_loud_column_hides(seed):
    rng, classes = np.random.default_rng(seed), np.arange(120) % 3
    points = normalise(np.c_[rng.normal(10 * classes), rng.normal(0, 100, 120), np.ones(120)])[0]
    links = contract(120, [(i, i % 3) for i in range(3, 60)], [(0, 1), (1, 2), (0, 2)])
    plain, learned = (pckmeans.pckmeans(points, links, 3, rng, flag) for flag in (False, True))
    assert adjusted_rand_score(classes, plain) < 0.6 < 0.95 < adjusted_rand_score(classes, learned)
