"""Finding the directions that hold only noise, where they would drown out all others."""

import numpy as np

_LEAST_DIRECTIONS = 16
# By which sampling may exceed the edge of the noise, and the closeness of chance.
_MARGIN = 1.06
# The noise is left this share of the signal's variance.
_KEPT = 0.5
_SAMPLE = 512


def component_weights(points: np.ndarray, components: np.ndarray) -> np.ndarray | None:
    """(p,) weights that shrink all but the leading principal components, or None if none should.

    Components past the edge of Marchenko and Pastur's law are signal. The rest are shrunk only if
    they are many and strong, and if items have no closer neighbours in them than by chance, as
    they do where there are many small kinds.

    Args:
      points: (m, d) centred, in random order.
      components: (d, p) their leading ones, the strongest first.
    """
    (count, width), scores = points.shape, points @ components
    variances = np.square(scores).sum(axis=0)
    # The mean variance of each component and all weaker ones.
    floors = np.square(points).sum() - variances.cumsum() + variances
    floors /= width - np.arange(len(variances))
    is_signal = variances > _MARGIN * (1 + (width / count) ** 0.5) ** 2 * floors
    rank = is_signal.argmin()
    signal, noise = _KEPT * (variances[:rank] - floors[rank]).sum(), variances[rank:].sum()
    if len(variances) - rank < _LEAST_DIRECTIONS or not 0 < signal < noise:
        return None
    rest = points[:_SAMPLE] - scores[:_SAMPLE, :rank] @ components[:, :rank].T
    by_chance = _closeness(np.random.default_rng(0).permuted(rest, axis=0))
    # Taking components out of few rows makes those a little alike.
    if _closeness(rest) > _MARGIN * by_chance + 2 * rank / count:
        return None
    return np.where(np.arange(len(variances)) < rank, 1, np.sqrt(signal / noise)).astype(np.float32)


def denoiser(points: np.ndarray) -> np.ndarray | None:
    """The (d, d) map that does so to (m, d) points, and leaves them in their own columns."""
    points = points - points.mean(axis=0)
    components = np.linalg.eigh(points.T @ points)[1][:, ::-1]
    weights = component_weights(points, components)
    return None if weights is None else components * weights @ components.T


def _closeness(points: np.ndarray) -> float:
    """The cosine to the nearest other point that a tenth of all exceed."""
    units = points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)
    return float(np.quantile((units @ units.T - 2 * np.eye(len(units))).max(axis=1), 0.9))
