"""Turns the kinds' names into one more view, which fades with each answer against it.

Words give a rough guess for a sample of the items. Expectation-maximisation then fits a centre for
each name to all the items' own features, so that it applies to new items too.
"""

import re
from collections.abc import Sequence

import numpy as np
from scipy import special

from ccjax.constraints import Answer
from ccjax.encoders.weights import Variables
from ccjax.geometry.distances import normalise

_WORD_WEIGHT = 3.0  # Per standard deviation of the words' scores.
_SHARPNESS, _VIEW_SHARPNESS = 10.0, 40.0
_FIRST_SHARE = 0.7
_ROUNDS = 10
_EXAMPLES = 5


def phrase(name: str) -> str:
    """A name as words: `card_arrival` and `BabyCrawling` as they would be said."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name)


def fit(features: np.ndarray, scores: np.ndarray) -> Variables:
    """The kinds' centres among (n, d) features, from (m, k) scores of the first m rows."""
    points, centre, scale = normalise(features)
    points = _unit(points)
    # Some names suit every item a little, and that says nothing.
    scores = scores - scores.mean(axis=0)
    words = np.pad(
        _WORD_WEIGHT * scores / (scores.std() + 1e-12), ((0, len(points) - len(scores)), (0, 0))
    )
    shares = special.softmax(2 * words, axis=1) * (np.arange(len(points)) < len(scores))[:, None]
    for _ in range(_ROUNDS):
        centres = _unit(shares.T @ points).astype(np.float32)
        shares = special.softmax(_SHARPNESS * points @ centres.T + words, axis=1)
    is_borne_out = (points[: len(scores)] @ centres.T).argmax(axis=1) == scores.argmax(axis=1)
    agreement = np.full(1, is_borne_out.mean())
    return {
        "centres": centres,
        "centre": centre,
        "scale": np.full(1, scale),
        "agreement": agreement,
    }


def likeness(hints: Variables, features: np.ndarray) -> np.ndarray:
    """(n, k) the cosine between each item and each kind's centre."""
    return (
        _unit(((features - hints["centre"]) / hints["scale"]).astype(np.float32))
        @ hints["centres"].T
    )


def view(hints: Variables, features: np.ndarray) -> np.ndarray:
    """(n, k) each item's share in each kind."""
    return special.softmax(_VIEW_SHARPNESS * likeness(hints, features), axis=1)


def share(kinds: np.ndarray, answers: Sequence[Answer]) -> float:
    """How much the (n, k) view counts. It is gone once k answers have spoken against it."""
    kind_of = kinds.argmax(axis=1)
    n_against = sum((kind_of[answer.i] == kind_of[answer.j]) != answer.same for answer in answers)
    return _FIRST_SHARE * max(1 - n_against / kinds.shape[1], 0)


def trust(hints: Variables, share: float) -> float:
    """How far clusters hold that follow a view with this share.

    The view makes any clusters look clear. They are right about as often as words and features
    agree on an item.
    """
    agreement = float(hints["agreement"][0]) if "agreement" in hints else 1.0
    return 1 - share / _FIRST_SHARE * (1 - agreement)


def examples(hints: Variables, features: np.ndarray) -> list[np.ndarray]:
    """The most typical rows of each kind; none for a kind that no item is nearest to."""
    cosines = likeness(hints, features)
    members = (np.flatnonzero(cosines.argmax(axis=1) == kind) for kind in range(cosines.shape[1]))
    return [rows[np.argsort(-cosines[rows, kind])[:_EXAMPLES]] for kind, rows in enumerate(members)]


def _unit(x: np.ndarray) -> np.ndarray:
    return x / (np.linalg.norm(x, axis=1, keepdims=True) + 1e-12)
