"""From a user's features to points of modest width, scale and tails."""

from typing import NamedTuple

import numpy as np

from ccjax.geometry.distances import normalise
from ccjax.geometry.noise import component_weights, denoiser

# Up to this width columns are kept as they are, since each may be relevant or not by itself.
_MOST_COLUMNS = 200
# The weaker components blur neighbourhoods, until a learned metric has picked the useful ones.
_COMPONENTS, _PLAIN_COMPONENTS = 256, 128
_MOST_SOLVED_EXACTLY = 768  # Columns. Past that, a randomised solver is quicker.
_TAMINGS = 3
_LINEAR_RANGE = 2.0
# At each end of a column, one value in so many may be a typing error or a code for "missing".
_ONE_STRAY_IN = 1000
_MOST_INFLATION = 8.0


class Projection(NamedTuple):
    """A map that was fitted on some rows and applies to any.

    Attributes:
      centre: (d,) subtracted first.
      scale: then divided by.
      spreads: (t + 1, d) what columns are divided by before and after each taming of their tails.
      basis: (d, e) the last, linear step.
      denoise: (e, e) what `plain` multiplies by, if most directions hold only noise.
    """

    centre: np.ndarray
    scale: float
    spreads: np.ndarray
    basis: np.ndarray
    denoise: np.ndarray | None = None

    @property
    def keeps_columns(self) -> bool:
        return len(self.basis) <= _MOST_COLUMNS

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """(n, e) points. Those of wide features have unit length, as only their direction tells."""
        points = self.scaled(features)
        for spread in self.spreads[1:]:
            points = np.arcsinh(points / _LINEAR_RANGE) / spread
        return points @ self.basis if self.keeps_columns else _directions(points @ self.basis)

    def plain(self, points: np.ndarray) -> np.ndarray:
        """What to compare of such points before any metric has been learned."""
        points = points if self.denoise is None else points @ self.denoise
        return points if self.keeps_columns else _directions(points[:, :_PLAIN_COMPONENTS])

    def scaled(self, features: np.ndarray) -> np.ndarray:
        """(n, d) the features on a common scale, with nothing left out or pulled in."""
        return ((features - self.centre) / self.scale / self.spreads[0]).astype(np.float32)


def fit_projection(features: np.ndarray) -> Projection:
    """Keeps the principal components of wide features, and tames the tails of narrow ones.

    A few extreme values can own a column's variance and squeeze all others together. Taming pulls
    them in, and gives the column back the variance that it had. If they had made it the dominant
    column, it gets that of its other values, or of a typical column.
    """
    points, centre, scale = normalise(features)
    if points.shape[1] > _MOST_COLUMNS:
        from sklearn.decomposition import PCA

        solver = "covariance_eigh" if points.shape[1] <= _MOST_SOLVED_EXACTLY else "auto"
        pca = PCA(min(_COMPONENTS, *points.shape), svd_solver=solver, random_state=0)
        with np.errstate(invalid="ignore", divide="ignore"):  # Equal rows explain 0 / 0.
            basis = pca.fit(points).components_.T
        weights = component_weights(points, basis)
        denoise = None if weights is None else np.diag(weights)
        return Projection(centre, scale, np.ones((1, len(centre)), np.float32), basis, denoise)
    centre = np.median(features, axis=0).astype(float)
    points = (features - centre) / scale
    n_strays = min(max(len(points) // _ONE_STRAY_IN, 1), (len(points) - 1) // 8)
    ends = np.sort(points, axis=0)[[n_strays, -1 - n_strays]]
    deviation, inner = points.std(axis=0), points.clip(*ends).std(axis=0)
    is_inflated = (inner > 0) & (deviation > _MOST_INFLATION * inner)
    spreads = [np.where(is_inflated, inner, np.where(deviation > 0, deviation, 1))]
    for _ in range(_TAMINGS):
        points = np.arcsinh(points / spreads[-1] / _LINEAR_RANGE)
        spreads.append(np.where(deviation > 0, points.std(axis=0), 1))
    typical = np.quantile(deviation[deviation > 0], 0.5, method="lower") if deviation.any() else 0
    weights = np.where(is_inflated, np.clip(typical, inner, deviation), deviation)
    basis = np.diag(weights / (np.linalg.norm(weights) or 1)).astype(np.float32)
    projection = Projection(centre, scale, np.array(spreads, np.float32), basis)
    return projection._replace(denoise=denoiser(projection(features)))


def _directions(points: np.ndarray) -> np.ndarray:
    return points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)
