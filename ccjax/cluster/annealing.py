"""Lowers a normalised cut by mean-field annealing, in a few dozen sparse products."""

import numpy as np
from scipy import sparse

# At a gain of 1 a side spreads as far as heat would, and at the last each vertex has chosen.
_GAINS = np.geomspace(1, 30, 60).tolist()
_FIRM_GAIN = 5  # From here on, it ends once no vertex wants to change sides.


def anneal(
    graph: sparse.csr_array, volumes: np.ndarray, apart: np.ndarray, leanings: np.ndarray
) -> np.ndarray:
    """Settles each vertex on the side that its neighbours pull it to.

    Args:
      graph: (n, n) weights.
      volumes: (n,).
      apart: (q, 2) cannot-links that share no vertex. Each is one variable, so none can break.
      leanings: (starts, n) from -1 to 1.

    Returns:
      (starts, n) each vertex's side.
    """
    (a, b), vertices = apart.T, np.arange(len(volumes))
    variable, sign = vertices.copy(), np.ones(len(volumes))
    variable[b], sign[b] = a, -1
    spread = sparse.csr_array((sign, (vertices, np.unique(variable, return_inverse=True)[1])))
    ties = spread.T @ graph @ spread
    ties = (ties - sparse.diags_array(ties.diagonal())).tocsr().astype(np.float32)
    strength = np.maximum(abs(ties).sum(axis=1), 1e-30)
    weight = (spread.T @ volumes / volumes.sum() ** 0.5).astype(np.float32)

    def settle(leaning: np.ndarray) -> np.ndarray:
        z = (spread.T @ leaning).astype(np.float32).clip(-1, 1)
        for gain in _GAINS:
            pull = ties @ z
            # The cut's present value is the price of imbalance.
            variance = max(volumes.sum() * np.mean(z**2) - (weight @ z) ** 2, 1e-30)
            price = np.clip((strength @ z**2 - z @ pull) / variance, 0, 1)
            wanted = np.tanh(gain * (pull - price * (weight @ z) * weight) / strength)
            if gain > _FIRM_GAIN and (wanted * z >= 0).all():
                break
            z = (z + wanted) / 2
        return spread @ np.where(z > 0, 1, -1) > 0

    return np.array([settle(leaning) for leaning in leanings])
