"""When to stop. The sign rests on items drawn at random, and needs no true labels."""

import math
from typing import NamedTuple

from ccjax.query import spot_checks
from ccjax.state import State

_RECENT = 20
_LOOK_BACK = 10
_DOUBT = 0.7


class Progress(NamedTuple):
    """How far the sorting has come.

    Attributes:
      n_answers: The answers to questions: pairs, tiles of a screen, and items' kinds.
      n_clusters: The clusters at present.
      n_items: The items in them.
      n_recent: How many of the latest answers were checked against what the loop had expected.
      n_predicted: How many of those it had foreseen.
      n_moved: The items that changed cluster over the last ten answers; None until those are in.
      n_doubtful: The items whose confidence is below 0.7.
      n_set_aside: The answers that the clusters do not honour, since others contradict them.
      accuracy: The estimated share of items that are in the right cluster.
      n_checked: The items that the latest spot checks drew at random.
      accuracy_range: Where those put that share, nine times in ten; None before there are any.
      unseen: The probability that an item is of a kind that has no cluster yet.
      settled: Whether the spot checks bear out that nearly all items are right.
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
    n_checked: int = 0
    accuracy_range: tuple[float, float] | None = None
    unseen: float = 0.0
    settled: bool = False

    @property
    def advice(self) -> str:
        """What the figures suggest, in a sentence or two."""
        if self.settled and self.accuracy_range:
            low, high = self.accuracy_range
            unseen = f"About 1 item in {float(f'{1 / max(self.unseen, 1e-9):.1g}'):,.0f}"
            return (
                f"The clusters have settled: {math.floor(100 * low)} to {math.ceil(100 * high)}%"
                f" are right, going by {self.n_checked} items drawn at random."
                f" {unseen if self.unseen * self.n_items >= 1 else 'Hardly any item'} may be of a"
                " kind that has no cluster yet."
            )
        if self.settled:
            return "The clusters have settled: nothing is left to ask."
        if self.n_checked and self.accuracy >= spot_checks.READY:
            return "Nearly there. Some of the questions now test items drawn at random."
        if self.n_moved is None or self.n_recent < _RECENT:
            return "Each answer is saved at once, so you can stop whenever you like."
        if self.n_moved > 0.01 * self.n_items:
            return "Your answers are still moving items, so more will help."
        return "Little is moving, but some items are still in doubt."


def measure(state: State) -> Progress:
    """The progress that a state stands for."""
    log, confidence, audit = state.log, state.confidence, spot_checks.audit(state)
    asked = [entry for entry in log.entries if entry.origin == "answer" and not entry.inherited]
    decided = [entry for entry in asked if entry.answer.same is not None]
    recent = [entry.answer for entry in decided[-_RECENT:]]
    return Progress(
        n_answers=len(log.replies),
        n_clusters=len(state.labels_in_use),
        n_items=len(confidence),
        n_recent=len(recent),
        n_predicted=sum((answer.expected > 0.5) == answer.same for answer in recent),
        n_moved=_moved(state, decided[-_LOOK_BACK].number) if len(decided) >= _LOOK_BACK else None,
        n_doubtful=int((confidence < _DOUBT).sum()),
        n_set_aside=sum(not entry.inherited for entry in log.set_aside),
        accuracy=float(confidence.mean()),
        n_checked=audit.n_checked,
        accuracy_range=audit.accuracy_range,
        unseen=state.beliefs.unseen,
        settled=audit.is_passed,
    )


def _moved(state: State, entry: int) -> int:
    """How many items have changed cluster since before an entry, going by those followed."""
    step = max(
        step.number for step in state.log.steps if step.answers and step.first_entry <= entry
    )
    return round(state.share_moved(step - 1) * len(state.labels))
