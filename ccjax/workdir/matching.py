"""Finds the stored items in today's data, so that no answer slides onto another item."""

import collections
import itertools
from collections.abc import Sequence

from ccjax.data import Collection
from ccjax.workdir.store import Item


def match(stored: Sequence[Item], collection: Collection, same_source: bool) -> list[Item]:
    """Each item of the collection, under the key that it had or else under a new one.

    Content decides first, so an item may be renamed or change its row. An item whose content has
    changed keeps its key only under an id that the user gave and that can be trusted.

    Args:
      stored: The items seen so far, whose keys run from 0.
      collection: Today's data.
      same_source: Whether the data is where it was last time.
    """
    current = list(zip(collection.ids, collection.fingerprints, strict=True))
    unchanged = {(item.id, item.fingerprint): item.key for item in stored}
    keys = [unchanged.get(identity) for identity in current]

    taken = set(keys)
    vacant = collections.defaultdict(list)
    for item in sorted(stored, key=lambda item: (item.present, -item.key)):
        if item.key not in taken:
            vacant[item.fingerprint].append(item.key)
    renamed = False
    for at, (_, fingerprint) in enumerate(current):
        if keys[at] is None and vacant.get(fingerprint):
            keys[at], renamed = vacant[fingerprint].pop(), True

    # Ids that have moved are a numbering, and so may digits be that no content vouches for.
    vouched = taken != {None} or (same_source and not all(map(str.isdigit, collection.ids)))
    if collection.lasting_ids and vouched and not renamed:
        edited = {item.id: item.key for item in stored if item.present and item.key not in taken}
        keys = [
            edited.get(name) if key is None else key
            for key, (name, _) in zip(keys, current, strict=True)
        ]

    fresh = itertools.count(len(stored))
    return [
        Item(next(fresh) if key is None else key, name, fingerprint, True)
        for key, (name, fingerprint) in zip(keys, current, strict=True)
    ]
