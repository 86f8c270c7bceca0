import itertools

import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import log_softmax

from ccjax.learn import losses
from ccjax.learn.augment import N_DRAWS, augment
from ccjax.learn.losses import DIFFERENT, LOSSES, SAME, UNKNOWN, Targets

SIZE, MARGIN = 12, 0.5
VALUE_AND_GRAD = {
    name: jax.jit(jax.value_and_grad(lambda x, t, loss=loss: loss(losses.standardise(x), t)))
    for name, loss in LOSSES.items()
}


def problem(seed):
    """Points in three kinds, with about half of the pairs known."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=SIZE)
    known = np.triu(rng.random((SIZE, SIZE)) < 0.5, 1)
    relations = np.where(labels[:, None] == labels, SAME, DIFFERENT) * (known | known.T)
    centres = np.vstack([rng.normal(size=(3, 5)), np.zeros((2, 5))]).astype(np.float32)
    points = rng.normal(3, 2, (SIZE, 5)).astype(np.float32)
    return points, Targets(relations, labels, centres, MARGIN)


def reference_triplets(distances, relations, hardest):
    for anchor, positive in np.argwhere(relations == SAME):
        row = distances[anchor]
        negatives = sorted(np.flatnonzero(relations[anchor] == DIFFERENT), key=row.__getitem__)
        if negatives:
            beyond = [n for n in negatives if row[n] > row[positive]] or negatives[-1:]
            yield anchor, positive, negatives[0] if hardest else beyond[0]


def reference_loss(name, points, targets):
    points = points - points.mean(axis=0)
    points = points / np.sqrt((points**2).sum(axis=1).mean())
    d = cdist(points, points, "sqeuclidean")
    if name == "centre":
        logs = log_softmax(10 * (1 - cdist(points, targets.centres[:3], "cosine")), axis=1)
        return -np.mean(0.9 * logs[np.arange(SIZE), targets.labels] + 0.1 * logs.mean(axis=1))
    if name == "contrastive":
        push = (2**0.5 - np.sqrt(d[targets.relations == DIFFERENT])).clip(0) ** 2
        return d[targets.relations == SAME].mean() + push.mean()
    triplets = reference_triplets(d, targets.relations, name == "hardest_triplet")
    return np.mean([max(0, d[a, p] - d[a, n] + MARGIN) for a, p, n in triplets])


@pytest.mark.parametrize("hardest", [False, True])
def test_mining_matches_the_reference(hardest):
    mine = jax.jit(losses.mine_triplets, static_argnums=2)
    for seed in range(20):
        points, targets = problem(seed)
        distances = cdist(points, points).astype(np.float32)
        negatives, usable = map(np.asarray, mine(distances, targets.relations, hardest))
        mined = [(a, p, negatives[a, p]) for a, p in np.argwhere(usable)]
        assert mined == list(reference_triplets(distances, targets.relations, hardest))


@pytest.mark.parametrize("name", LOSSES)
def test_the_loss_and_its_slope_match_the_reference(name):
    for seed in range(5):
        points, targets = problem(seed)
        value, gradient = VALUE_AND_GRAD[name](points, targets)
        assert value == pytest.approx(reference_loss(name, points, targets), rel=1e-4)
        nudge = 1e-6 * np.random.default_rng(seed).normal(size=points.shape)
        ahead, behind = (reference_loss(name, points + sign * nudge, targets) for sign in (1, -1))
        assert np.vdot(gradient, nudge) == pytest.approx((ahead - behind) / 2, rel=1e-2)


@pytest.mark.parametrize(("name", "relation"), [*itertools.product(LOSSES, [SAME, DIFFERENT])])
def test_identical_rows_give_a_finite_loss_and_gradients(name, relation):
    points, targets = problem(0)
    points[1] = points[0]
    targets.relations[0, 1] = targets.relations[1, 0] = relation
    for batch in (points, np.ones_like(points)):
        value, gradient = VALUE_AND_GRAD[name](batch, targets)
        assert np.isfinite(value) and np.isfinite(gradient).all()


@pytest.mark.parametrize(
    ("name", "relation"),
    [
        *itertools.product(["triplet", "hardest_triplet"], [SAME, UNKNOWN, DIFFERENT]),
        ("contrastive", UNKNOWN),
    ],
)
def test_a_batch_with_no_usable_triplet_has_zero_loss_and_gradient(name, relation):
    points, targets = problem(0)
    relations = relation * (1 - np.eye(SIZE, dtype=int))
    value, gradient = VALUE_AND_GRAD[name](points, targets._replace(relations=relations))
    assert value == 0 and not np.any(gradient)


def test_augmentation_crops_inside_the_image_and_mirrors_about_half():
    ramp = np.broadcast_to(np.linspace(100, 200, 20)[:, None], (200, 10, 20, 3))
    draws = np.random.default_rng(0).random((200, N_DRAWS))
    changed = np.asarray(jax.vmap(augment, (0, 0, None))(draws, ramp.astype(np.uint8), 24))
    assert changed.shape == (200, 24, 24, 3)
    assert changed.min() >= 0.8 * 100 and changed.max() <= 1.2 * 200
    np.testing.assert_allclose(changed[:, 0], changed[:, -1], rtol=1e-4)
    ratios = changed[:, 0, -1, 0] / changed[:, 0, 0, 0]
    assert 0.35 < np.mean(ratios < 1) < 0.65
    assert np.ptp(ratios[ratios > 1]) > 0.15
