import numpy as np
import pytest
from scipy import special
from scipy.spatial.distance import cdist

from ccjax.geometry.padding import pad
from ccjax.models.default import regression
from ccjax.models.default.calibration import Calibration

M, A, G = 40, 9, 3


def chances(scores, link, rows):
    logits = np.c_[np.zeros(len(rows)), 1.5 * np.log(scores[:, 1:].clip(0) + 0.03)]
    return special.softmax(logits + link.terrain[rows] + link.offsets, axis=1)


@pytest.fixture(scope="module", params=[0, 4], ids=["no base", "base"])
def case(request):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(M, 3))
    kernel = np.exp(-cdist(points, points, "sqeuclidean") / 3)
    rows, targets = rng.permutation(M)[:A], np.c_[np.zeros(A), rng.dirichlet(np.ones(G), A)]
    noise, groups = rng.uniform(0.03, 0.5, A), np.r_[0:7, 7, 7]
    first = request.param
    noise[:first] = regression.NOISE
    terrain, offsets = rng.normal(size=(M, 1 + G)), rng.normal(size=1 + G)
    anchors = regression.Anchors(
        pad(rows, 16),
        pad(targets, 16, 5),
        pad(noise, 16)[first:],
        pad(groups - first, 16, fill=-1)[first:],
    )
    link = regression.Link(np.float32(1.5), pad(terrain, 48, 5), pad(offsets, 5, fill=-np.inf))
    base = regression.settle(pad(kernel, 48, 48), rows[:first])
    result = regression.regress(pad(kernel, 48, 48), base, anchors, link)
    return kernel, kernel[np.ix_(rows, rows)] + np.diag(noise), anchors, link, result, base


def test_scores_and_chances_match_numpy_despite_padding(case):
    kernel, gram, anchors, link, result, _ = case
    scores = kernel[:, anchors.rows[:A]] @ np.linalg.solve(gram, anchors.targets[:A])
    np.testing.assert_allclose(result.scores[:M], scores, atol=1e-4)
    np.testing.assert_allclose(result.chances[:M], chances(scores, link, range(M)), atol=1e-4)


def test_an_anchor_is_scored_as_if_it_had_been_left_out(case):
    _, gram, anchors, link, result, _ = case
    others = [np.delete(np.arange(A), anchor) for anchor in range(7)]
    scores = [
        np.linalg.solve(gram[np.ix_(rest, rest)], gram[rest, anchor]) @ anchors.targets[rest]
        for anchor, rest in enumerate(others)
    ]
    expected = chances(np.array(scores), link, anchors.rows[:7])
    np.testing.assert_allclose(result.left_out[:7], expected, atol=1e-4)


def test_a_group_is_left_out_through_the_shift_that_fits_it_best(case):
    _, gram, anchors, link, result, _ = case
    weights = np.linalg.solve(gram, np.arange(A) >= 7)
    shift = weights @ anchors.targets[:A] / weights[7:].sum()
    expected = chances(anchors.targets[7:9] - shift, link, anchors.rows[7:9])
    np.testing.assert_allclose(result.left_out[7:9], expected, atol=1e-4)


def test_influence_is_how_far_scores_follow_one_more_anchor(case):
    kernel, gram, anchors, _, result, base = case
    candidate = np.setdiff1d(range(M), anchors.rows[:A])[0]
    rows = np.r_[anchors.rows[:A], candidate]
    larger = kernel[np.ix_(rows, rows)] + np.diag(np.r_[gram.diagonal() - 1, regression.NOISE])
    expected = np.linalg.solve(larger, kernel[rows])[-1].clip(0, 1)
    found = regression.influence(pad(kernel, 48, 48), base, result, rows[-1:])
    np.testing.assert_allclose(found[0, :M], expected, atol=1e-3)


@pytest.mark.parametrize(("sharpness", "novelty"), [(0.55, 2), (1.8, -1)])
def test_calibration_recovers_how_the_answers_were_drawn(sharpness, novelty):
    rng = np.random.default_rng(1)
    logits = 2 * rng.normal(size=(3000, 5))
    truth = (sharpness * logits + novelty * np.eye(5)[0] + rng.gumbel(size=logits.shape)).argmax(1)
    found = Calibration().updated(special.softmax(logits, axis=1), np.eye(5)[truth])
    assert found.sharpness == pytest.approx(sharpness, rel=0.15)
    assert found.novelty == pytest.approx(novelty, abs=0.3)
