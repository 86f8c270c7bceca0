"""Signs that more answers would change little. None needs true labels."""

import collections
from typing import NamedTuple

import numpy as np

from ccjax.workdir.ledger import ABSENT
from ccjax.workdir.overview import Overview

_RECENT = 20
_LOOK_BACK = 10
_DOUBT = 0.7


class Progress(NamedTuple):
    """How far the sorting has come.

    Attributes:
      n_answers: The questions answered, without corrections.
      n_clusters: The clusters at present.
      n_items: The items in them.
      n_recent: How many of the latest answers were checked against what the loop had expected.
      n_predicted: How many of those it had foreseen.
      n_moved: The items that changed cluster over the last ten answers; None until those are in.
      n_doubtful: The items whose confidence is below 0.7.
      n_set_aside: The answers that the clusters do not honour, since others contradict them.
      accuracy: The estimated share of items that are in the right cluster.
    """

    n_answers: int
    n_clusters: int
    n_items: int
    n_recent: int
    n_predicted: int
    n_moved: int | None
    n_doubtful: int
    n_set_aside: int
    accuracy: float

    @property
    def settled(self) -> bool:
        """Whether few items move and few are in doubt.

        Surprises do not count against this, since the questions seek out the hardest items.
        """
        calm = self.n_moved is not None and self.n_moved <= 0.01 * self.n_items
        return calm and self.n_recent == _RECENT and self.n_doubtful <= 0.05 * self.n_items

    @property
    def advice(self) -> str:
        """What the figures suggest, in a sentence."""
        if self.settled:
            return "The clusters have settled. This is a good time to look through them."
        if self.n_moved is None or self.n_recent < _RECENT:
            return "Each answer is saved at once, so you can stop whenever you like."
        if self.n_moved > 0.01 * self.n_items:
            return "Your answers are still moving items, so more will help."
        return "Little is moving, but some items are still in doubt."


class Tracker:
    """Remembers recent labels, to count the items that move."""

    def __init__(self) -> None:
        self._history: collections.deque[tuple[int, np.ndarray]] = collections.deque()

    def measure(self, overview: Overview) -> Progress:
        """The progress at this moment, which later calls compare with."""
        asked = [entry.answer for entry in overview.entries if entry.origin == "answer"]
        recent = [answer for answer in asked if answer.same is not None][-_RECENT:]
        history, now = self._history, sum(answer.same is not None for answer in asked)
        while history and history[-1][0] >= now:
            history.pop()
        history.append((now, overview.labels))
        while len(history) > 1 and history[1][0] <= now - _LOOK_BACK:
            history.popleft()
        then, before = history[0]
        moved = int(((before != overview.labels) & (before != ABSENT)).sum())
        confidence = overview.confidence[overview.items]
        return Progress(
            n_answers=len(asked),
            n_clusters=len(np.unique(overview.labels[overview.items])),
            n_items=len(confidence),
            n_recent=len(recent),
            n_predicted=sum((answer.expected > 0.5) == answer.same for answer in recent),
            n_moved=moved if then <= now - _LOOK_BACK else None,
            n_doubtful=int((confidence < _DOUBT).sum()),
            n_set_aside=len(overview.set_aside),
            accuracy=float(confidence.mean()),
        )
