"""Turns corrections into constraints, and finds the earlier answers that stand in their way."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ccjax.base.errors import InputError
from ccjax.base.validation import as_count, as_name
from ccjax.constraints import Answer, Entry, Name, Resolver, Step, contract
from ccjax.constraints.log import ABSENT, NAMES_DIFFER, NO_KIND
from ccjax.loop.replies import detach
from ccjax.workdir.overview import Overview

_CARRIERS = 5  # As many as a cluster's card shows.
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
    """A step about the collection's items, before it has been held against the earlier answers.

    Attributes:
      disputed: Answers that it contradicts in spirit, though perhaps not in logic.
    """

    step: Step
    disputed: Sequence[Entry] = ()


def name(view: Overview, cluster: int, text: str) -> Change:
    """Clusters with different names are different, so no later answer merges them unasked."""
    text = as_name(text)
    others = {number: other for number, other in view.names.items() if number != cluster}
    if text.casefold() in (NO_KIND, *(other.casefold() for other in others.values())):
        raise InputError(f"Another cluster is called {text}. If they are one kind, merge them.")
    cover = view.cover(cluster)
    apart = [_sure(cover, view.cover(number), False) for number in others] if text else []
    # The name goes with most of the items that were in sight when it was given.
    carriers = [
        *view.carriers(view.names.get(cluster)),
        *view.typical(cluster)[:_CARRIERS].tolist(),
    ]
    names = [Name(item, cluster, text) for item in dict.fromkeys(carriers)]
    return Change(Step("name", f"Named cluster {cluster} {text}".strip(), apart, names=names))


def confirm(view: Overview, cluster: int, items: Sequence[int]) -> Change:
    """Pins items to a cluster."""
    if cluster == -1:
        return junk(view, items)
    links = _links(view.cover(cluster), _checked(view, items))
    return _joining(
        view, Step("confirm", f"Confirmed {_count(items)} in {view.title(cluster)}", links)
    )


def move(view: Overview, items: Sequence[int], cluster: int | None) -> Change:
    """Links items to another cluster, or for a new one to each other, and unlinks the old."""
    items = _checked(view, items)
    if cluster == -1:
        return junk(view, items)
    hub = items[0] if cluster is None else view.cover(cluster)
    leaving = {item for item in items if view.labels[item] != cluster}
    disputed, relinks = detach(_touching(view, items), leaving, view.group_of)
    answers, names = _links(hub, items), _left_names(view, leaving)
    # A new cluster differs from all the others, or its items would just drift into one of those.
    sources = view.clusters.keys() & set(view.labels[[*leaving]].tolist())
    for source in view.clusters if cluster is None else sorted(sources):
        if (stays := view.cover(source, without=items)) != ABSENT:
            answers.append(_sure(hub, stays, False))
    answers += relinks
    target = "a new cluster" if cluster is None else view.title(cluster)
    return _joining(
        view, Step("move", f"Moved {_count(items)} to {target}", answers, (), names), disputed
    )


def junk(view: Overview, items: Sequence[int]) -> Change:
    """Marks items as being of no kind."""
    items = _checked(view, items)
    cut, relinks = detach(_touching(view, items), set(items), view.group_of)
    cut += view.standing_where(view.state.log.table.same & np.isin(view.pairs, items).all(axis=1))
    names = [*_left_names(view, {*items}), *(Name(item, ABSENT, NO_KIND) for item in items)]
    return Change(Step("junk", f"Marked {_count(items)} as junk", relinks, names=names), cut)


def raising(view: Overview, step: Step) -> Step:
    """The step with one more class than was told, if a number was."""
    k = view.state.n_clusters
    return dataclasses.replace(step, count=(k, k + 1)) if k else step


def merge(view: Overview, cluster: int, into: int) -> Change:
    """Links two clusters. The name and the number of `into` win."""
    if cluster == into:
        raise InputError("Merging takes two clusters.")
    carriers = view.carriers(view.names.get(cluster)) if into in view.names else []
    names = [Name(item, into, view.names[into]) for item in carriers]
    summary = f"Merged {view.title(cluster)} into {view.title(into)}"
    prototypes = view.item_of[[*view.state.settings.model.prototypes(view.state)]].tolist()
    pieces = [view.cover(cluster), *(p for p in prototypes if view.labels[p] in (cluster, into))]
    one_of_each = {view.group_of(item): item for item in reversed(pieces)}
    one_of_each.pop(view.group_of(cover := view.cover(into)), None)
    followed = view.item_of[view.state.log.numbers() == cluster]
    moves = np.stack([followed, np.full_like(followed, into)])
    links = _links(cover, one_of_each.values())
    return _joining(view, Step("merge", summary, links, names=names, moves=moves))


def split(view: Overview, first: Sequence[int], second: Sequence[int]) -> Change:
    """Makes two groups of items that differ. The other items follow the one they resemble."""
    first, second = _checked(view, first), _checked(view, second)
    if set(first) & set(second):
        raise InputError("An item cannot be on both sides of a split.")
    answers = [*_links(first[0], first), *_links(second[0], second)]
    answers.append(_sure(first[0], second[0], False))
    return Change(Step("split", f"Split {view.title(int(view.labels[first[0]]))}", answers))


def halves(view: Overview, cluster: int) -> tuple[list[int], list[int]]:
    """Proposes a split: the most typical items of each of 2-means' halves, the larger first."""
    from sklearn.cluster import KMeans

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
        return Change(Step("revise", "Confirmed an answer", answers, [number]))
    summary = f"Changed an answer to {'same' if same else 'different'}"
    return Change(Step("revise", summary, answers, [number]))


def withdraw(view: Overview, number: int) -> Change:
    """Takes back an earlier answer."""
    return Change(Step("withdraw", "Withdrew an answer", withdrawn=[_entry(view, number).number]))


def reconcile(view: Overview, change: Change, overrule: bool) -> Step:
    """The step in the loop's rows, without what is known, and withdrawing what contradicts it.

    Raises:
      Objection: It contradicts something that the person said, and `overrule` is False.
    """
    step, log = change.step.about(view.rows), view.state.log
    gone = {*step.withdrawn, *(entry.number for entry in change.disputed)}
    trial = log.plus(dataclasses.replace(step, withdrawn=[*gone]))
    losers = {entry.number for entry in trial.set_aside} - {e.number for e in log.set_aside}
    if losers and trial.n_clusters:
        kept = [e.answer for e in view.standing if e.number not in gone]
        uncounted = Resolver(len(view.rows)).for_answers([*kept, *change.step.answers])
        if not uncounted.losers or max(losers) >= trial.steps[-1].first_entry:
            raise InputError(
                f"With your other answers, this does not fit into {trial.n_clusters} clusters. "
                "Merge two clusters first, or start ccjax again with another --k, or with none."
            )
    refused = [*change.disputed, *view.standing_where(np.isin(log.table.numbers, [*losers]))]
    # What the person never said outright gives way silently.
    objections = [entry for entry in refused if _is_outright(entry)]
    if objections and not overrule:
        raise Objection(objections)
    gone |= {entry.number for entry in refused}
    table = log.table
    table = table.where(log.is_standing & table.certain & ~np.isin(table.numbers, [*gone]))
    group_of, apart = contract(log.n_items, table.pairs[table.same], table.pairs[~table.same])
    known = {*map(frozenset, apart.tolist())}
    groups = ((a, frozenset(group_of[[a.i, a.j]].tolist())) for a in step.answers)
    fresh = [answer for answer, both in groups if len(both) == 2 and both not in known]
    return dataclasses.replace(step, answers=fresh, withdrawn=sorted(gone))


def _is_outright(entry: Entry) -> bool:
    return entry.origin != "name" and entry.answer.purpose != NAMES_DIFFER and not entry.inherited


def _joining(view: Overview, step: Step, disputed: Sequence[Entry] = ()) -> Change:
    """Putting items together disputes the "different" answers between their groups."""
    log, pairs = view.state.log, view.pairs
    is_cut = np.isin(log.table.numbers, [entry.number for entry in disputed])
    new = np.array([answer[:2] for answer in step.answers if answer.same], int).reshape(-1, 2)
    links = np.vstack([new, pairs[log.is_standing & log.table.same & ~is_cut]])
    first, second = contract(len(view.rows), links).group_of[pairs.T]
    return Change(step, [*disputed, *view.standing_where(~log.table.same & (first == second))])


def _touching(view: Overview, items: Sequence[int]) -> list[Entry]:
    first, second = np.isin(view.pairs.T, items)
    return view.standing_where(first | second)


def _sure(i: int, j: int, same: bool) -> Answer:
    return Answer(i, j, same, certain=True)


def _links(hub: int, items: Iterable[int]) -> list[Answer]:
    return [_sure(hub, item, True) for item in items if item != hub]


def _left_names(view: Overview, leaving: set[int]) -> list[Name]:
    """Items that leave stop carrying their names, and their cluster keeps its own."""
    names = []
    for name in view.state.log.carriers:
        carriers = set(view.carriers(name))
        names += [Name(item, ABSENT, "") for item in sorted(carriers & leaving)]
        for cluster in (c for c, own in view.names.items() if own == name and carriers & leaving):
            if (stays := view.cover(cluster, without=[*leaving])) != ABSENT:
                names.append(Name(stays, cluster, name))
    return names


def _checked(view: Overview, items: Iterable[int]) -> list[int]:
    checked = list(dict.fromkeys(as_count(i, "An item", 0, len(view.rows) - 1) for i in items))
    if not checked:
        raise InputError("Choose at least one item.")
    for item in checked:
        if view.rows[item] == ABSENT:
            raise InputError(f"There is no item {item}.")
    return checked


def _entry(view: Overview, number: int) -> Entry:
    for entry in view.state.log.entries:
        if entry.number == number and not entry.inherited:
            return view.in_items(entry)
    raise InputError("That answer has already been changed or withdrawn.")


def _count(items: Sequence[int]) -> str:
    return "1 item" if len(items) == 1 else f"{len(items):,} items"
