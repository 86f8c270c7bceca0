import numpy as np
import pytest
from scipy import special, stats
from scipy.spatial.distance import cdist

from ccjax.geometry.padding import pad
from ccjax.models.default import posterior

N, CLASSES, ROWS = 70, 3, np.arange(0, 36, 4)


@pytest.fixture(scope="module")
def problem():
    points = np.random.default_rng(0).normal(size=(N, 3))
    kernel = np.exp(-cdist(points, points, "sqeuclidean") / 3)
    values, vectors = np.linalg.eigh(kernel)
    factor = (vectors * np.sqrt(values.clip(0)))[:, :-13:-1]
    targets = np.eye(CLASSES)[points[ROWS].argmax(axis=1)]
    result = posterior.infer(
        pad(kernel, 80, 80), pad(factor, 80), pad(ROWS, 16), pad(targets, 16, 8)
    )
    return kernel, factor, targets, result


def smoother(kernel, rows=ROWS):
    return kernel[:, rows] @ np.linalg.inv(
        kernel[np.ix_(rows, rows)] + posterior.NOISE * np.eye(len(rows))
    )


def test_scores_and_territories_match_numpy(problem):
    kernel, factor, targets, result = problem
    plain = smoother(kernel) @ targets
    shares = plain.clip(0) + 1e-6
    members = special.softmax(shares / shares.sum(axis=1, keepdims=True) / 0.15, axis=1)
    embedding = factor[:, :8] / np.linalg.norm(factor[:, :8], axis=1, keepdims=True)
    squared = cdist(embedding, members.T @ embedding / members.sum(0)[:, None], "sqeuclidean")
    prior = 0.65 * special.softmax(-squared / (0.3 * (squared * members).sum() / N), axis=1)
    scores = prior + smoother(kernel) @ (targets - prior[ROWS])
    second, first = np.sort((plain + scores) / 2)[:, -2:].T

    np.testing.assert_allclose(result.scores[:N], pad(scores, N, 8), atol=1e-3)
    np.testing.assert_allclose(result.margin[:N], first - second.clip(0), atol=1e-3)
    np.testing.assert_allclose(
        result.territory[: len(ROWS)], smoother(kernel).sum(axis=0), atol=1e-2
    )


def test_question_scores_are_the_expected_gain_in_margin(problem):
    kernel, factor, _, result = problem
    favour = np.linspace(1, 0.1, N)
    favour[ROWS] = 0
    scores = posterior.question_scores(
        pad(kernel, 80, 80), pad(factor, 80), result, pad(favour, 80), 0.6
    )

    covariance = kernel - smoother(kernel) @ kernel[ROWS]
    shift = 0.6 * abs(covariance) / np.sqrt(np.diag(covariance) + posterior.NOISE)[:, None]
    z = np.asarray(result.margin[:N]) / shift
    gain = (shift * (stats.norm.pdf(z) - z * stats.norm.sf(z))).sum(axis=1) / stats.norm.pdf(0)
    np.testing.assert_allclose(scores[:N][favour > 0] - 1, gain[favour > 0], rtol=0.1, atol=2e-3)
    assert not scores[ROWS].any()
