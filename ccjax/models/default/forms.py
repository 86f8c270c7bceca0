"""Which form to ask in: a pair, a screen or an item alone, whichever gains most per second."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ccjax.base.caching import cached
from ccjax.models.default.evidence import PLACE
from ccjax.models.default.questions import CAUTION, Agenda
from ccjax.state import Question

# Assumed, in seconds: to take in a screen, to look at an item on it, and to click.
_SCREEN, _LOOK, _CLICK = 1.0, 0.5, 0.5
_PAIR = _SCREEN + 2 * _LOOK
# Gains look one answer ahead. Where most items are in doubt, a pair's refusal needs many more, and
# a name none, so a name's gain is multiplied by this and by the items' mean doubt.
_FORESIGHT = 4.5
# What is left of an item's gain if its cluster has no name yet.
_UNNAMED = 0.5
# Answers that come at once cannot build on each other.
_TOGETHER, _BUNDLED, _DECAY = 0.5, 0.9, 0.8
_MATTERS, _HEADS, _SCREENS = 48, 3, 2


class Offer(NamedTuple):
    """A question, and what it is expected to gain per second."""

    rate: float
    question: Question


def naming_seconds(n_kinds: int) -> float:
    """Choosing among kinds takes longer with their logarithm, as in Hick's law."""
    return _PAIR + float(np.log2(n_kinds)) / 4


def screen_seconds(chances: np.ndarray) -> np.ndarray:
    """(m,) for the first one, two and so on of some items, with these `chances` (m,) of "same".

    The person clicks the fewer of the same and the different ones.
    """
    shown, same = np.arange(1, len(chances) + 1), np.cumsum(chances)
    return _SCREEN + _LOOK * (1 + shown) + _CLICK * np.minimum(same, shown - same) * (shown > 1)


class Menu:
    """The forms in which an agenda's matters could be put."""

    def __init__(self, agenda: Agenda, most_others: int, has_compared: Callable[..., bool]) -> None:
        self.agenda, self.most_others, self._has_compared = agenda, most_others, has_compared
        self.posterior, self.evidence = agenda.posterior, agenda.evidence

    def questions(self) -> Iterator[Question]:
        """The best first. When nothing else is on offer, any pair will do."""
        offers = [Offer(gain / _PAIR, question) for gain, question in self._pairs]
        offers += [*self._items_alone(), *self._heads_alone()]
        if self.most_others > 1:
            offers += [*self._bundles(), *self._screens()]
        yield from (offer.question for offer in sorted(offers, key=lambda offer: -offer.rate))
        yield from (question for matter in self.agenda.pairs() for question in matter.questions)

    def _items_alone(self) -> Iterator[Offer]:
        """Asks for the kind of a doubtful item."""
        posterior, found = self.posterior, self.agenda.placements
        has_name = np.isin(np.arange(len(posterior.heads)), posterior.cluster_of[self._is_named])
        gains = found.full_gains * (found.chances @ np.r_[1, np.where(has_name, 1, _UNNAMED)])
        groups = self.evidence.groups(found.items)
        for item, group, gain in zip(found.items.tolist(), groups, gains.tolist(), strict=True):
            if group < 0 or not self._is_named[group]:
                yield Offer(gain * self._naming_rate, Question(item, (), PLACE))

    def _heads_alone(self) -> Iterator[Offer]:
        """Asks for a cluster's kind, which settles its merges and lets items be named into it."""
        posterior, found, of_set = self.posterior, self.agenda.placements, self.agenda.gains.of_set
        chances = posterior.merge_chances**CAUTION
        stakes = of_set(np.minimum.outer(posterior.sizes, posterior.sizes))
        gains = np.zeros(len(posterior.cluster_of))
        gains[posterior.heads] = (chances * stakes).sum(axis=1) / chances.sum(axis=1).clip(1)
        gains[posterior.heads] += (found.full_gains * found.chances.T[1:]).max(axis=1, initial=0)
        for merge in posterior.clusters.merges:
            ends = posterior.clusters.nodes[[merge.kept, merge.gone]]
            gains[ends] += (1 - merge.chance) * of_set(merge.size * posterior.space.mass.mean())
        unnamed = np.flatnonzero(gains * ~self._is_named).tolist()
        for group in heapq.nlargest(_HEADS, unnamed, key=gains.__getitem__):
            question = Question(self.agenda.partners(group)[0], (), PLACE)
            yield Offer(gains[group] * self._naming_rate, question)

    def _bundles(self) -> Iterator[Offer]:
        """Puts pairs that share an item and a purpose on one screen."""
        bundles = defaultdict[tuple[int, str], dict[int, float]](dict)
        for gain, (i, (j,), purpose) in self._pairs:
            bundles[i, purpose].setdefault(j, gain)
            bundles[j, purpose].setdefault(i, gain)
        for (item, purpose), by_other in bundles.items():
            if len(others := [*by_other][: self.most_others]) > 1:
                gains = [_BUNDLED * _DECAY**at * by_other[j] for at, j in enumerate(others)]
                chances = self.posterior.chance_of_same(np.array([(item, j) for j in others]))
                yield _best_screen(Question(item, tuple(others), purpose), chances, gains)

    def _screens(self) -> Iterator[Offer]:
        """Holds a cluster's example against the items that may well be of its kind."""
        for cluster in self.agenda.gains.most_doubted(_SCREENS):
            example = self.agenda.partners(self.posterior.heads[cluster])[0]
            items, chances, gains = self.agenda.gains.against(cluster, self.most_others)
            if len(items) > 1:
                question = Question(example, tuple(items.tolist()), PLACE)
                yield _best_screen(question, chances, [_TOGETHER * gain for gain in gains])

    @cached
    def _pairs(self) -> list[tuple[float, Question]]:
        """The first new question of each of the best matters, and its gain."""
        pairs = []
        for gain, questions in itertools.islice(self.agenda.pairs(), _MATTERS):
            new = (q for q in questions if not self._has_compared(q.item, *q.others))
            if gain and (question := next(new, None)):
                pairs.append((gain, question))
        return pairs

    @cached
    def _is_named(self) -> np.ndarray:
        """(u,) whether a group has a name."""
        carriers = np.fromiter(itertools.chain(*self.evidence.log.carriers.values()), int)
        return np.isin(np.arange(len(self.posterior.cluster_of)), self.evidence.groups(carriers))

    @cached
    def _naming_rate(self) -> float:
        """What a name's gain counts per second."""
        doubt = 1 - np.average(self.agenda.gains.best, weights=self.posterior.space.mass)
        n_kinds = self.evidence.log.n_clusters or len(self.posterior.heads)
        return float(_FORESIGHT * doubt / naming_seconds(n_kinds))


def _best_screen(question: Question, chances: np.ndarray, gains: Sequence[float]) -> Offer:
    """The question with as many of its others as gains most per second, and at least two."""
    rates = np.cumsum(gains) / screen_seconds(chances)
    count = 2 + rates[1:].argmax()
    return Offer(rates[count - 1], question._replace(others=question.others[:count]))
