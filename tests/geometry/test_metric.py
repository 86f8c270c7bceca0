import numpy as np
import pytest
from scipy import linalg
from scipy.spatial.distance import pdist

from ccjax.geometry.metric import discriminant
from ccjax.geometry.padding import pad
from ccjax.geometry.projection import fit_projection


def reference(points, means, weights, by_column):
    """At a boldness of one half."""
    if by_column:
        variances = np.average(points**2, axis=0, weights=weights)
        units = np.sqrt(variances.clip(*np.median(variances) * np.array([1 / 6, 6])) / variances)
        points, means = points * units, means * units
    within = np.cov((points - means).T, aweights=weights, bias=True)
    between = np.cov(means.T, aweights=weights, bias=True)
    total = np.diag(within + between)
    relevance = np.diag(between) / (total + 0.05 * total.mean())
    stretch = (relevance / relevance.mean() + 0.05) ** (0.7 * by_column)
    within = within * np.outer(stretch, stretch)
    shrinkage = 0.43 * (len(within) + 1) / (len(within) + 25)
    shrunk = (1 - shrinkage) * within + shrinkage * np.diag(within).mean() * np.eye(len(within))
    whiten = stretch[:, None] * linalg.fractional_matrix_power(shrunk, -0.5)
    white = points @ whiten
    along_means = white @ linalg.orth((means - means[0]).dot(whiten).T, rcond=1e-6)
    return np.hstack(
        [w * b / np.sqrt((b**2).sum(1).mean()) for w, b in [(1, white), (0.85, along_means)]]
    )


@pytest.mark.parametrize("by_column", [False, True])
def test_the_discriminant_gives_the_reference_distances_despite_padding(by_column):
    rng = np.random.default_rng(0)
    classes, weights = rng.integers(3, size=80), rng.random(80)
    points = rng.normal(size=(3, 6))[classes] + rng.normal(size=(80, 6)) @ rng.normal(size=(6, 6))
    points = (points - points.mean(axis=0)) * [5, 1, 1, 1, 1, 0.2]
    means = np.array(
        [np.average(points, axis=0, weights=weights * (classes == c)) for c in classes]
    )
    metric = discriminant(pad(points, 96, 8), pad(means, 96, 8), pad(weights, 96), by_column, 0.5)
    ours, expected = pdist(points @ metric[:6]), pdist(reference(points, means, weights, by_column))
    np.testing.assert_allclose(ours / ours.mean(), expected / expected.mean(), rtol=2e-3)


def test_taming_keeps_a_columns_order_and_variance_but_not_its_outliers_hold_on_it():
    features = np.random.default_rng(0).normal(size=(500, 3)) * [1, 5, 0]
    features[:5, 0] += 100
    points = fit_projection(features)(features)
    np.testing.assert_array_equal(points[:, :2].argsort(axis=0), features[:, :2].argsort(axis=0))
    np.testing.assert_allclose(
        points.var(0) / points.var(0).sum(), features.var(0) / features.var(0).sum(), atol=1e-4
    )
    assert (
        points[5:, 0].std() / points[:, 0].std() > 4 * features[5:, 0].std() / features[:, 0].std()
    )


def test_wide_features_keep_their_angles_in_fewer_columns():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(300, 20)) @ rng.normal(size=(20, 400))
    projection, angles = fit_projection(features), pdist(features - features.mean(0), "cosine")
    projected = projection(features)
    for points, width in [(projected, 256), (projection.plain(projected), 128)]:
        assert points.shape == (300, width)
        np.testing.assert_allclose(pdist(points, "sqeuclidean") / 2, angles, atol=1e-4)
