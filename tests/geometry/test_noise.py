import numpy as np
import pytest

from ccjax.geometry.noise import denoiser


def mixture(n_kinds, spread, width=60):
    rng = np.random.default_rng(0)
    centres = rng.normal(0, spread, (n_kinds, width))
    return rng.normal(size=(1200, width)) + centres[rng.integers(n_kinds, size=1200)], centres


def test_the_directions_between_the_means_stay_and_the_others_shrink():
    points, centres = mixture(3, 0.4)
    denoise, between = denoiser(points), centres[0] - centres[1]
    assert np.linalg.norm(between @ denoise) > 0.9 * np.linalg.norm(between)
    weights = np.linalg.eigvalsh(denoise)
    np.testing.assert_allclose(weights[-2:], 1, atol=1e-5)
    assert 0 < weights[0] == pytest.approx(weights[-3]) and weights[0] < 0.3


@pytest.mark.parametrize(
    "points",
    [mixture(1, 0)[0], mixture(3, 3)[0], mixture(3, 0.4, 10)[0], np.ones((50, 40))],
    ids=["no signal", "little noise", "few columns", "equal rows"],
)
def test_nothing_shrinks_without_need(points):
    assert denoiser(points) is None


def test_many_small_kinds_are_not_taken_for_noise():
    points = mixture(3, 0.4)[0]
    rng = np.random.default_rng(1)
    kinds = rng.normal(size=(400, 60))[rng.integers(400, size=1200)]
    assert denoiser(points) is not None
    assert denoiser(0.5 * points + kinds + 3 * np.eye(60)[0] * rng.normal(size=(1200, 1))) is None
