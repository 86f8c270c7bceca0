"""Finds the stored items in today's data, so that no answer slides onto another item."""

import collections
import itertools
import re
from collections.abc import Callable, Sequence, Set

import numpy as np

from ccjax.base.errors import InputError
from ccjax.data import Collection
from ccjax.workdir.store import Item

FOLLOW = ("ids", "content")

_MOST_COMPARED = 500
_SAME_COLUMN = 0.999

Keys = list[int | None]


def match(
    stored: Sequence[Item],
    collection: Collection,
    answered: Set[int],
    follow: str | None,
    old_features: Callable[[list[int]], np.ndarray | None],
) -> list[Item]:
    """Each item of the collection, under the key that it had or else under a new one.

    An id that the user gave stays with its item, unless the ids are a numbering that has been
    redone. Without such ids the content decides, so an item may be renamed or change its row.

    Args:
      stored: The items seen so far, whose keys run from 0.
      collection: Today's data.
      answered: The keys that answers or names mention.
      follow: The user's word on whether "ids" or "content" decides.
      old_features: The features that some keys had, if those are still known.

    Raises:
      InputError: Both readings are plausible, and they would put an answer on different items.
    """
    if follow not in (None, *FOLLOW):
        raise InputError(f"--follow is {' or '.join(FOLLOW)}, not {follow!r}.")
    current = list(zip(collection.ids, collection.fingerprints, strict=True))
    unchanged = {(item.id, item.fingerprint): item.key for item in stored}
    same: Keys = [unchanged.get(identity) for identity in current]
    keys = by_content = _filled(
        same, stored, collection.fingerprints, lambda item: item.fingerprint
    )
    has_changed = bool(stored) and None in same
    if has_changed and (collection.lasting_ids or follow == "ids") and follow != "content":
        # A number that was freed goes to the next new row, but a name comes back with its item.
        is_numbering = _is_numbering(collection.ids)
        last_seen = [item for item in stored if item.present or not is_numbering]
        edited = _filled(same, last_seen, collection.ids, lambda item: item.id)
        by_id = _filled(edited, stored, collection.fingerprints, lambda item: item.fingerprint)
        verdict = follow or _judge(stored, collection, same, edited, by_content, old_features)
        disputed = answered & {a for a, b in zip(edited, by_content, strict=True) if a != b}
        disputed |= answered & {b for a, b in zip(by_id, by_content, strict=True) if a != b}
        if verdict is None and disputed:
            example = next(item.id for item in stored if item.key in disputed)
            raise InputError(
                f"The data has changed under ids such as {example!r}, and it is not clear whether "
                "they still mean the same items. If they do, run this once with --follow ids. If "
                "the rows were numbered anew, use --follow content."
            )
        keys = by_content if verdict == "content" else by_id
    fresh = itertools.count(len(stored))
    return [
        Item(next(fresh) if key is None else key, name, fingerprint, True)
        for key, (name, fingerprint) in zip(keys, current, strict=True)
    ]


def _filled(
    keys: Keys, stored: Sequence[Item], marks: Sequence[str], mark_of: Callable[[Item], str]
) -> Keys:
    """Gives each item without a key that of a stored item with its mark, if one is free."""
    if None not in keys or not stored:
        return keys
    taken, vacant = set(keys), collections.defaultdict(list)
    for item in sorted(stored, key=lambda item: (item.present, -item.key)):
        if item.key not in taken:
            vacant[mark_of(item)].append(item.key)
    return [
        vacant[mark].pop() if key is None and vacant.get(mark) else key
        for key, mark in zip(keys, marks, strict=True)
    ]


def _judge(
    stored: Sequence[Item],
    collection: Collection,
    same: Keys,
    edited: Keys,
    by_content: Keys,
    old_features: Callable[[list[int]], np.ndarray | None],
) -> str | None:
    """Whether the changes read as edits ("ids") or as a new numbering ("content"), if clear."""
    changed = [at for at, key in enumerate(edited) if key is not None and same[at] is None]
    n_moved = sum(by_content[at] is not None for at in changed)
    is_numbering, most_moved = _is_numbering(collection.ids), 2 * n_moved >= len(collection)
    if not changed or not (is_numbering or most_moved):
        return "ids"
    if 2 * n_moved > len(changed):
        is_shifted = sum(item.present for item in stored) != len(collection)
        return "content" if is_numbering and (most_moved or is_shifted) else None
    if 2 * len(changed) <= len(collection):
        return "ids"
    # Any other table is numbered alike, so something else must show that this is the same one.
    sample = changed[:: 1 + len(changed) // _MOST_COMPARED]
    old = old_features([key for at in sample if (key := edited[at]) is not None])
    if old is None or collection.features is None:
        return None
    return "ids" if _columns_persist(old, collection.features[sample]) else None


def _is_numbering(ids: Sequence[str]) -> bool:
    """Whether the ids count the rows, as 1, 2, 3 and row_1, row_2, row_3 do."""
    numbers = [re.search(r"(\d{1,18})\D*$", name) for name in ids]
    steps = np.diff([int(number[1]) for number in numbers if number])
    return all(numbers) and 2 * np.sum(steps == 1) >= len(steps)


def _columns_persist(old: np.ndarray, new: np.ndarray) -> bool:
    """Whether half of the narrower table's columns are in the other, under any scaling."""
    varied = (x[:, np.ptp(x, axis=0) > 0][:, :_MOST_COMPARED].astype(float) for x in (old, new))
    narrow, wide = sorted(((x - x.mean(axis=0)) / x.std(axis=0) for x in varied), key=np.size)
    correlations = (narrow.T @ wide / len(old)).max(axis=1, initial=0)
    return bool(narrow.size) and 2 * np.sum(correlations > _SAME_COLUMN) >= len(correlations)
