"""Pairs and labels from elsewhere, as steps. A file counts as it now stands.

Each step records the file that it came from, so that the next reading adds and withdraws only what
has changed there, and leaves the person's corrections alone.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ccjax.base.errors import InputError
from ccjax.base.validation import as_count, as_name, known_labels
from ccjax.constraints import Answer, Entry, Name, Step, as_answer
from ccjax.constraints.log import ABSENT, NO_KIND
from ccjax.state import State

Key = tuple[frozenset[int], bool | None]


class Knowledge(NamedTuple):
    """Pairs and labels about a collection's items."""

    pairs: list[Answer]
    labels: dict[int, str]

    @property
    def items(self) -> set[int]:
        return {*self.labels, *(item for answer in self.pairs for item in (answer.i, answer.j))}

    def about(self, rows: np.ndarray) -> "Knowledge":
        """The same about `rows[i]` for each item i, less those that are `ABSENT`."""
        return Knowledge(
            [a.about(rows) for a in self.pairs if ABSENT not in (rows[a.i], rows[a.j])],
            {int(rows[i]): label for i, label in self.labels.items() if rows[i] != ABSENT},
        )


def checked(
    n_items: int, pairs: Iterable[tuple[Any, ...]], labels: Any, certain: bool = False
) -> Knowledge:
    """A user's pairs, and their labels in any form that `known_labels` takes."""
    answers = [
        as_answer((i, j, same, certain), n_items) for i, j, same in pairs if i != j or not same
    ]
    names = {item: as_name(label) for item, label in known_labels(labels, n_items).items()}
    return Knowledge(
        answers, {as_count(i, "An item", 0, n_items - 1): name for i, name in names.items() if name}
    )


def step(state: State, knowledge: Knowledge, source: str = "") -> Step:
    """What knowledge about the loop's rows changes. It replaces all from the same `source`."""
    pairs, labels = knowledge
    known = [step for step in state.log.steps if step.origin == "known"]
    given = {name.item: (name.name, step.source) for step in known for name in step.names}
    before = {
        item: label for item, (label, _) in given.items() if label and item < state.log.n_items
    }
    now = {
        i: label
        for i, label in before.items()
        if i in labels or not source or given[i][1] != source
    }
    now |= labels
    if (n_kinds := len({*now.values()} - {NO_KIND})) > (
        state.n_clusters or n_kinds
    ) and now != before:
        raise InputError(
            f"The labels name {n_kinds} kinds, which do not fit into {state.n_clusters} clusters. "
            "Give a larger --k or n_clusters, or none."
        )

    def is_label_link(entry: Entry) -> bool:
        return entry.answer.certain and entry.answer.i in before and entry.answer.j in before

    entries = [entry for entry in state.log.entries if entry.origin == "known"]
    fresh, outdated = _pairs(state, pairs, [e for e in entries if not is_label_link(e)], source)
    changed = [item for item in before | now if before.get(item) != now.get(item)]
    if changed:
        links = {_key(link): link for link in _surviving_links(state, before, now)}
        outdated += [
            e for e in filter(is_label_link, entries) if not links.pop(_key(e.answer), None)
        ]
        fresh += links.values()
    names = [Name(item, ABSENT, now.get(item, "")) for item in changed]
    what = f"{len(changed):,} labels" if changed else f"{len(fresh):,} pairs"
    summary = f"Took {what} from {source}" if source else f"Added {what}"
    return Step("known", summary, fresh, [entry.number for entry in outdated], names, source)


def label_links(labels: Mapping[int, str]) -> list[Answer]:
    """The constraints that known labels amount to."""
    first: dict[str, int] = {}
    together = [
        (first.setdefault(label, item), item) for item, label in labels.items() if label != NO_KIND
    ]
    apart = itertools.combinations(first.values(), 2)
    return [
        *(Answer(i, j, True, certain=True) for i, j in together if i != j),
        *(Answer(i, j, False, certain=True) for i, j in apart),
    ]


def _surviving_links(
    state: State, before: Mapping[int, str], now: Mapping[int, str]
) -> list[Answer]:
    """The links of today's labels, but for unchanged ones that the person has moved or merged."""
    cluster_of = {item: state.labels[item] for item in before if before[item] == now.get(item)}
    places = Counter((before[item], cluster) for item, cluster in cluster_of.items())
    home = dict(place for place, _ in reversed(places.most_common()))
    stayed = {
        i: label for i, label in now.items() if i not in cluster_of or cluster_of[i] == home[label]
    }
    return [
        link
        for link in label_links(stayed)
        if link.same or home.get(now[link.i], -1) != home.get(now[link.j], -2)
    ]


def _pairs(
    state: State, pairs: Iterable[Answer], earlier: Sequence[Entry], source: str
) -> tuple[list[Answer], list[Entry]]:
    """The pairs that are new, and the earlier ones that have been dropped or turned round."""
    wanted, steps = {_key(answer): answer for answer in pairs}, state.log.steps
    compared = {pair for pair, _ in wanted}
    same_source = {
        e.number for step in steps if source and step.source == source for e in step.entries
    }
    outdated = [
        entry
        for entry in earlier
        if (key := _key(entry.answer)) not in wanted
        and not entry.inherited
        and (key[0] in compared or entry.number in same_source)
    ]
    by_person = {number for step in steps if step.origin != "known" for number in step.withdrawn}
    taken_back = (e for step in steps for e in step.entries if e.number in by_person)
    said = {_key(entry.answer) for entry in (*state.log.entries, *taken_back)}
    return [answer for key, answer in wanted.items() if key not in said], outdated


def _key(answer: Answer) -> Key:
    return frozenset((answer.i, answer.j)), answer.same
