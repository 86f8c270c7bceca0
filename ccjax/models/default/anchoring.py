"""Which answered items the regression is told about, and its way to the device and back."""

from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np

from ccjax.geometry.padding import pad, snug_capacity
from ccjax.models.default import regression
from ccjax.models.default.link import link

if TYPE_CHECKING:
    from ccjax.models.default.posterior import Posterior

# The noise of an anchor whose cluster is wholly in doubt.
_DOUBT_NOISE = 1.0
_MOST_ANCHORS = 1536
# The base comes in steps of this size, and is not worth its compilation below two of them.
_BASE_STEP = 128


class Regressed(NamedTuple):
    """A regression with its inputs.

    Attributes:
      items: (a,) the anchors.
      chances: (m, 1 + g) each landmark's: of a kind that has no cluster, and of each cluster.
      left_out: (a, 1 + g) the same for each anchor, had nothing been said about it or its group.
      nearest: (m,) each landmark's similarity to the nearest anchor.
    """

    items: np.ndarray
    base: regression.Base
    anchors: regression.Anchors
    result: regression.Regression
    chances: np.ndarray
    left_out: np.ndarray
    nearest: np.ndarray


class Anchoring:
    """Regresses for a posterior that is being worked out, whose clusters may yet grow in number."""

    def __init__(self, posterior: "Posterior") -> None:
        self._posterior, evidence, n_seen = posterior, posterior.evidence, posterior.fit.n_seen
        items, groups = posterior.mentioned
        rows = posterior.space.row_of[items]
        was_placed = np.zeros(evidence.log.n_items, bool)
        was_placed[evidence.pairs[:n_seen][evidence.same[:n_seen]]] = True
        self._was_placed, self._has_row = was_placed[items], rows >= 0
        self._is_loose = posterior.cluster_of < 0
        # A lone item of a volunteered "different" would only echo the regression's own guess.
        is_passing = evidence.is_compared[items] & ~evidence.is_tried[items]
        self._is_passing = (np.bincount(groups, is_passing) > 0) & ~posterior.is_kind
        # The places in `mentioned` of the anchors that stay as they are until the next refit.
        at = np.flatnonzero(self._was_placed & self._has_row & ~self._is_loose[groups])
        n_steps = min(len(at), _MOST_ANCHORS - _BASE_STEP) // _BASE_STEP
        self._base = at[np.lexsort((items[at], rows[at]))[: _BASE_STEP * n_steps * (n_steps > 1)]]

    def regress(self, guesses: np.ndarray | None = None) -> Regressed:
        """Regresses on the placed groups, and on the loose ones if `guesses` (l, g) are given."""
        posterior = self._posterior
        fit, count, kernel = posterior.fit, len(posterior.heads), posterior.space.kernel
        items, anchors = self._anchors(guesses)
        rows, signs = anchors.rows[: len(self._base)], link(posterior, anchors)
        base = fit.recent.get(
            ("base", rows.tobytes()), lambda: regression.settle(kernel, jax.device_put(rows))
        )

        def solve() -> tuple[regression.Regression, tuple[np.ndarray, ...]]:
            result = regression.regress(kernel, base, *jax.device_put((anchors, signs)))
            return result, jax.device_get((result.chances, result.left_out, result.nearest))

        # A refusal leaves the placed groups as they were, and so their regression too.
        inputs = *anchors, signs.offsets, posterior.clusters.of_piece
        key = posterior.is_loyal, *(array.tobytes() for array in inputs)
        result, (chances, left_out, nearest) = fit.recent.get(key, solve)
        size = len(posterior.space)
        chances, left_out = chances[:size, : 1 + count], left_out[: len(items), : 1 + count]
        return Regressed(items, base, anchors, result, chances, left_out, nearest[:size])

    def _anchors(self, guesses: np.ndarray | None) -> tuple[np.ndarray, regression.Anchors]:
        posterior, base = self._posterior, self._base
        (items, groups), n_heads = posterior.mentioned, len(posterior.heads)
        is_placed = posterior.cluster_of >= 0
        targets = np.zeros((len(is_placed), 1 + n_heads), np.float32)
        if guesses is not None:
            targets[posterior.loose, 1:] = guesses
            targets[is_placed | self._is_passing] = 0
        targets[is_placed, 1 + posterior.cluster_of[is_placed]] = 1
        certainty = (targets**2).sum(axis=1)

        # Other items wait for a refit to give them rows, as their nearest may be of another kind.
        is_head = np.zeros(len(items), bool)
        is_head[groups.searchsorted(posterior.heads)] = True
        is_usable = (self._has_row | is_head) & (certainty > 0)[groups]
        is_usable[base] = False
        at, room = np.flatnonzero(is_usable), max(_MOST_ANCHORS - len(base), 2 * n_heads)
        merit = 4 * is_head[at] + (is_placed + certainty)[groups[at]] + ~self._was_placed[at]
        at = np.sort(at[np.argsort(-merit, kind="stable")[:room]])
        # Both passes get one size, and a loose group is left out as a whole.
        size = snug_capacity(max(len(at), min(len(items), _MOST_ANCHORS) - len(base)), 128)
        rest, chosen = groups[at], np.concatenate([base, at])
        together = np.where(self._is_loose[rest], rest.searchsorted(rest), np.arange(len(rest)))
        return items[chosen], regression.Anchors(
            pad(posterior.space.rows(items[chosen]).astype(np.int32), len(base) + size),
            pad(targets[groups[chosen]], len(base) + size, snug_capacity(1 + n_heads, 32)),
            pad(regression.NOISE + _DOUBT_NOISE * (1 - certainty[rest]), size),
            pad(together.astype(np.int32), size, fill=-1),
        )
