import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from ccjax.geometry.distances import normalise
from ccjax.geometry.padding import pad
from ccjax.learn import stages

LABELS = np.arange(60) % 3


def view(signal, seed):
    noise = np.random.default_rng(seed).normal(size=(60, 8))
    return normalise(signal * np.eye(3, 8)[LABELS] + noise)[0]


def test_surprise_differs_between_kernels_as_the_gaussian_likelihood_does():
    labels = LABELS[:40]
    targets = np.eye(3)[labels] - np.eye(3)[labels].mean(axis=0)
    targets = targets @ np.linalg.svd(targets)[2][:2].T  # Rows sum to zero: two free columns.
    gaps = []
    for points in (view(3, 0)[:40], view(0, 1)[:40]):
        kernel = np.exp(-cdist(points, points, "sqeuclidean")) + 0.1 * np.eye(40)
        scale = np.mean(targets * np.linalg.solve(kernel, targets))
        expected = -multivariate_normal(cov=scale * kernel).logpdf(targets.T).sum()
        found = stages.surprise(pad(kernel, 48, 48), pad(labels, 48, fill=-1), 3)
        gaps.append(float(found) - expected)
    assert gaps[0] == pytest.approx(gaps[1], abs=1e-2)


def prior(n_views):
    return stages.prior(np.eye(n_views)[-1], 0.3)


@pytest.mark.parametrize("telling", range(3))
def test_the_stage_that_tells_the_kinds_apart_gets_the_variance(telling):
    views = [view(4 * (index == telling), index) for index in range(3)]
    shares = stages.weigh(views, LABELS, prior(3))
    assert shares[telling] > 0.9 and shares.sum() == pytest.approx(1)


def test_without_evidence_either_way_the_last_stage_leads():
    assert stages.weigh([view(2, 0)] * 3, LABELS, prior(3))[-1] > 0.85
    assert stages.weigh([view(2, 0) * np.nan, view(2, 0)], LABELS, prior(2))[-1] > 0.8
