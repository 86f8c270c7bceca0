"""From a user's features to points of modest width, scale and tails."""

from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA

from ccjax.geometry.distances import normalise

# Up to this width columns are kept as they are, since each may be relevant or not by itself.
_MOST_COLUMNS = 200
_COMPONENTS = 128
_TAMINGS = 3
_LINEAR_RANGE = 2.0


class Projection(NamedTuple):
    """A map that was fitted on some rows and applies to any.

    Attributes:
      centre: (d,) subtracted first.
      scale: then divided by.
      spreads: (t + 1, d) what columns are divided by before and after each taming of their tails.
      basis: (d, e) the last, linear step.
    """

    centre: np.ndarray
    scale: float
    spreads: np.ndarray
    basis: np.ndarray

    @property
    def keeps_columns(self) -> bool:
        return len(self.basis) <= _MOST_COLUMNS

    def __call__(self, features: np.ndarray) -> np.ndarray:
        points = ((features - self.centre) / self.scale / self.spreads[0]).astype(np.float32)
        for spread in self.spreads[1:]:
            points = np.arcsinh(points / _LINEAR_RANGE) / spread
        return points @ self.basis


def fit_projection(features: np.ndarray) -> Projection:
    """Keeps the principal components of wide features, and tames the tails of narrow ones.

    A few extreme values can own a column's variance and squeeze all others together. Taming pulls
    them in, and gives the column back the variance that it had.
    """
    points, centre, scale = normalise(features)
    if points.shape[1] > _MOST_COLUMNS:
        pca = PCA(min(_COMPONENTS, len(points)), random_state=0)
        with np.errstate(invalid="ignore", divide="ignore"):  # Equal rows explain 0 / 0.
            basis = pca.fit(points).components_.T
        return Projection(centre, scale, np.ones((1, len(centre)), np.float32), basis)
    median, deviation = np.median(points, axis=0), points.std(axis=0)
    points, spreads = points - median, []
    for _ in range(_TAMINGS + 1):
        spreads.append(np.where(deviation > 0, points.std(axis=0), 1))
        points = np.arcsinh(points / spreads[-1] / _LINEAR_RANGE)
    return Projection(
        centre + scale * median.astype(float), scale, np.array(spreads), np.diag(deviation)
    )
