"""Turns corrections into constraints, and finds the earlier answers that stand in their way."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from ccjax.base.errors import InputError
from ccjax.constraints import Answer, Constraints
from ccjax.constraints.closure import Contradiction
from ccjax.workdir.ledger import ABSENT, Ledger
from ccjax.workdir.overview import Overview
from ccjax.workdir.store import Entry, Name

_LONGEST_NAME = 200
_MOST_SPLIT = 2000
_SHOWN_PER_HALF = 8


class Objection(InputError):
    """A correction contradicts earlier answers. Repeat it with `overrule=True` to withdraw them.

    Attributes:
      entries: The answers that would be withdrawn.
    """

    def __init__(self, entries: Sequence[Entry]) -> None:
        pairs = ", ".join(str(entry.answer[:3]) for entry in entries[:5])
        super().__init__(f"This contradicts {len(entries)} of the earlier answers: {pairs}.")
        self.entries = list(entries)


class Change(NamedTuple):
    """One step that has not been stored yet.

    Attributes:
      origin: The kind of step.
      summary: What it does, in a few words.
      answers: The answers to add.
      withdrawn: The answers that it is meant to withdraw.
      names: The names to give or clear.
      disputed: Answers that it contradicts in spirit, though perhaps not in logic.
    """

    origin: str
    summary: str
    answers: Sequence[Answer] = ()
    withdrawn: Sequence[Entry] = ()
    names: Sequence[Name] = ()
    disputed: Sequence[Entry] = ()


def name(view: Overview, cluster: int, text: str) -> Change:
    """Clusters with different names are different, so no later answer merges them unasked."""
    text = " ".join(text.encode(errors="replace").decode().split())
    if len(text) > _LONGEST_NAME:
        raise InputError(f"A name can have {_LONGEST_NAME} characters at most.")
    others = {number: other for number, other in view.names.items() if number != cluster}
    if text in others.values():
        raise InputError(f"Another cluster is called {text}. If they are one kind, merge them.")
    cover = view.cover(cluster)
    apart = [_sure(cover, view.cover(number), False) for number in others] if text else []
    names = [*_unname(view, cluster), Name(cover, cluster, text)]
    return Change("name", f"Named cluster {cluster} {text}".strip(), apart, names=names)


def confirm(view: Overview, cluster: int, items: Sequence[int]) -> Change:
    """Pins items to a cluster."""
    links = _links(view.cover(cluster), _checked(view, items))
    return Change("confirm", f"Confirmed {_count(items)} in {view.title(cluster)}", links)


def move(view: Overview, items: Sequence[int], cluster: int | None) -> Change:
    """Links items to another cluster, or for a new one to each other, and unlinks the old."""
    items = _checked(view, items)
    hub = items[0] if cluster is None else view.cover(cluster)
    answers, names, disputed = _links(hub, items), [], []
    leaving = {item for item in items if view.labels[item] != cluster}
    # A new cluster differs from all the others, or its items would just drift into one of those.
    for source in view.clusters if cluster is None else np.unique(view.labels[[*leaving]]).tolist():
        if (stays := view.cover(source, without=items)) != ABSENT:
            answers.append(_sure(hub, stays, False))
        if source in view.named and view.named[source].item in leaving:
            names += _unname(view, source)
            names += [Name(stays, source, view.names[source])] if stays != ABSENT else []

    # Items that were linked to a moved one stay behind, and stay linked to each other.
    left_behind: dict[int, list[int]] = {}
    for entry in view.standing:
        ends = set(entry.answer[:2])
        if entry.answer.same and len(ends & leaving) == 1:
            disputed.append(entry)
            (other,) = ends - leaving
            left_behind.setdefault(view.constraints.group_of(other), []).append(other)
    for first, *rest in map(dict.fromkeys, left_behind.values()):
        answers += [Answer(first, other, True) for other in rest]
    target = "a new cluster" if cluster is None else view.title(cluster)
    return Change("move", f"Moved {_count(items)} to {target}", answers, (), names, disputed)


def merge(view: Overview, cluster: int, into: int) -> Change:
    """Links two clusters. The name of `into` wins."""
    if cluster == into:
        raise InputError("Merging takes two clusters.")
    names = _unname(view, cluster) if into in view.names else []
    summary = f"Merged {view.title(cluster)} into {view.title(into)}"
    pieces = [
        view.cover(cluster),
        *(hub for hub in view.hubs if view.labels[hub] in (cluster, into)),
    ]
    one_of_each = {view.constraints.group_of(item): item for item in reversed(pieces)}
    one_of_each.pop(view.constraints.group_of(cover := view.cover(into)), None)
    return Change("merge", summary, _links(cover, one_of_each.values()), (), names)


def split(view: Overview, first: Sequence[int], second: Sequence[int]) -> Change:
    """Makes two groups of items that differ. The other items follow the one they resemble."""
    first, second = _checked(view, first), _checked(view, second)
    if set(first) & set(second):
        raise InputError("An item cannot be on both sides of a split.")
    answers = [*_links(first[0], first), *_links(second[0], second)]
    answers.append(_sure(first[0], second[0], False))
    return Change("split", f"Split {view.title(int(view.labels[first[0]]))}", answers)


def halves(view: Overview, cluster: int) -> tuple[list[int], list[int]]:
    """Proposes a split: the most typical items of each of 2-means' halves, the larger first."""
    members = view.members(cluster)
    members = members[:: 1 + len(members) // _MOST_SPLIT]
    points = view.points(members)
    if not np.ptp(points, axis=0).any():
        raise InputError(f"{view.title(cluster)} has no two items that differ.")
    with threadpool_limits(1):
        distances = KMeans(2, n_init=5, random_state=0).fit_transform(points)
    ranked = np.argsort(distances.min(axis=1), kind="stable")
    sides = [members[ranked[distances[ranked].argmin(axis=1) == side]] for side in (0, 1)]
    larger, smaller = sorted(sides, key=len, reverse=True)
    return larger[:_SHOWN_PER_HALF].tolist(), smaller[:_SHOWN_PER_HALF].tolist()


def revise(view: Overview, number: int, same: bool) -> Change:
    """Replaces an earlier answer with a certain one, which may say the same."""
    entry = _entry(view, number)
    answers = [_sure(entry.answer.i, entry.answer.j, same)]
    if same == entry.answer.same:
        return Change("confirm", "Confirmed an answer", answers, [entry])
    summary = f"Changed an answer to {'same' if same else 'different'}"
    return Change("revise", summary, answers, [entry])


def withdraw(view: Overview, number: int) -> Change:
    """Takes back an earlier answer."""
    return Change("withdraw", "Withdrew an answer", withdrawn=[_entry(view, number)])


def known(
    ledger: Ledger,
    is_present: Callable[[int], bool],
    pairs: Iterable[tuple[int, int, bool]],
    labels: Mapping[int, str],
    certain: bool,
) -> Change:
    """Pairs and labels from elsewhere, without those that were added or taken back before."""
    links, hubs = label_links(labels)
    answers = [Answer(int(i), int(j), bool(same), certain) for i, j, same in pairs] + links
    taken_back = ledger.withdrawn_pairs()
    said = {(frozenset(entry.answer[:2]), entry.answer.same) for entry in ledger.entries}
    fresh = [
        answer
        for answer in answers
        if len(pair := frozenset(answer[:2])) == 2
        and all(map(is_present, pair))
        and pair not in taken_back
        and (pair, answer.same) not in said
    ]
    named = {name.item for name in ledger.names}
    names = [
        Name(hub, ABSENT, str(label))
        for label, hub in hubs.items()
        if hub not in named and is_present(hub)
    ]
    return Change("known", f"Added {len(fresh):,} known pairs", fresh, (), names)


def label_links(labels: Mapping[int, str]) -> tuple[list[Answer], dict[str, int]]:
    """The constraints that known labels amount to, and each label's first item."""
    hubs: dict[str, int] = {}
    answers = [
        _sure(hub, item, True)
        for item, label in labels.items()
        if (hub := hubs.setdefault(label, item)) != item
    ]
    return answers + [_sure(a, b, False) for a, b in itertools.combinations(hubs.values(), 2)], hubs


def reconcile(view: Overview, change: Change, overrule: bool) -> Change:
    """The change without what is already known, and withdrawing what contradicts it.

    Raises:
      Objection: It contradicts something that the person said, and `overrule` is False.
    """
    dropped = {*change.withdrawn, *change.disputed}
    earlier = [entry for entry in view.standing if entry not in dropped]
    refused = _refused(view, change.answers, earlier, view.n_clusters)
    if refused is None or (refused and _refused(view, change.answers, earlier, None) == []):
        raise InputError(
            f"With your other answers, this does not fit into {view.n_clusters} clusters. Merge "
            "two clusters first, or start ccjax again with another --k, or with none."
        )
    # What came of naming two clusters gives way silently: the person never said it outright.
    objections = [entry for entry in (*change.disputed, *refused) if entry.origin != "name"]
    if objections and not overrule:
        raise Objection(objections)
    dropped |= {*refused}
    kept = (e.answer for e in earlier if e not in dropped and e.answer.certain)
    known = Constraints(len(view.labels), None, kept)
    fresh = [answer for answer in change.answers if known.relation(answer.i, answer.j) is None]
    return change._replace(answers=fresh, withdrawn=sorted(dropped), disputed=())


def _refused(
    view: Overview, new: Sequence[Answer], earlier: Sequence[Entry], n_clusters: int | None
) -> list[Entry] | None:
    """Admits the new answers and then the earlier ones, strongest first. None if the new clash."""
    try:
        constraints = Constraints(len(view.labels), n_clusters, new)
    except Contradiction:
        return None
    touched = {item for answer in new for item in answer[:2]}

    def weakness(entry: Entry) -> tuple[bool, bool, int, float]:
        answer = entry.answer
        ends = len(touched.intersection(answer[:2]))
        # Where the new answers join things, it is the "different" answers that must give way.
        goes_against = not answer.same if all(a.same for a in new) else bool(answer.same)
        return entry.origin == "name", goes_against, ends, -answer.strength

    refused = []
    for entry in sorted(earlier, key=weakness):
        try:
            constraints.add(entry.answer)
        except Contradiction:
            refused.append(entry)
    return refused


def _sure(i: int, j: int, same: bool) -> Answer:
    return Answer(i, j, same, certain=True)


def _links(hub: int, items: Iterable[int]) -> list[Answer]:
    return [_sure(hub, item, True) for item in items if item != hub]


def _unname(view: Overview, cluster: int) -> list[Name]:
    held = [old for old in view.given_names if old.name and old.item != ABSENT]
    return [Name(old.item, cluster, "") for old in held if view.labels[old.item] == cluster]


def _checked(view: Overview, items: Iterable[int]) -> list[int]:
    checked = list(dict.fromkeys(map(int, items)))
    if not checked:
        raise InputError("Choose at least one item.")
    for item in checked:
        if not 0 <= item < len(view.labels) or view.labels[item] == ABSENT:
            raise InputError(f"There is no item {item}.")
    return checked


def _entry(view: Overview, number: int) -> Entry:
    if entry := next((entry for entry in view.entries if entry.number == number), None):
        return entry
    raise InputError("That answer has already been changed or withdrawn.")


def _count(items: Sequence[int]) -> str:
    return "1 item" if len(items) == 1 else f"{len(items):,} items"
