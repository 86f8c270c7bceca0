"""The simulated person: their answers, their mistakes, and the time that a question takes them."""

import dataclasses

import numpy as np

# Class numbers that are no class: an item of no kind, and one whose class nobody recorded.
JUNK, UNKNOWN = -1, -2


@dataclasses.dataclass(frozen=True, eq=False)
class Oracle:
    """Answers from (n,) class numbers. A mistake belongs to its question, and would be repeated."""

    classes: np.ndarray
    error_rate: float = 0.0
    seed: int = 0

    @property
    def kinds(self) -> np.ndarray:
        return np.unique(self.classes[self.classes >= 0])

    def __call__(self, i: int, j: int) -> bool | None:
        """Whether two items are of one class. Junk differs from everything."""
        if UNKNOWN in (self.classes[i], self.classes[j]):
            return None
        slips = np.random.default_rng([self.seed, *sorted((i, j))]).random() < self.error_rate
        return bool(self.classes[i] == self.classes[j] != JUNK) != slips

    def name(self, item: int) -> str | None:
        """An item's kind, as `tell_label` takes it. A slip names a class at random."""
        if self.classes[item] == UNKNOWN:
            return ""
        rng = np.random.default_rng([self.seed, item, item])
        kind = rng.choice(self.kinds) if rng.random() < self.error_rate else self.classes[item]
        return None if kind == JUNK else f"kind {kind}"


def screen_effort(n_others: int, n_same: int) -> float:
    """In pairs of 2 s: 1 s for a screen, and 0.5 s for each item on it and for each click."""
    return (3 + n_others + min(n_same, n_others - n_same)) / 4


def label_effort(n_kinds: int) -> float:
    """In pairs of 2 s: naming one of k kinds takes 2 + log2(k) / 4 seconds."""
    return float(1 + np.log2(n_kinds) / 8)
