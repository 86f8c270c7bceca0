"""Items and clusters as plain values for JSON."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from ccjax.base.caching import cached
from ccjax.data import Collection, kinds, stills
from ccjax.data.compare import Items, telling_columns
from ccjax.web.previews import Previews
from ccjax.workdir import suggesting
from ccjax.workdir.overview import Overview

Json = dict[str, Any]

_LISTED_COLUMNS = 24
_LISTED_LETTERS, _ALL_LETTERS = 300, 100_000


class Describer:
    """Describes a collection's items in the way that their kind is shown.

    Attributes:
      key: Changes when item numbers come to mean other items.
      form: "pictures", "table" or "text".
      header: A table's column names.
    """

    def __init__(self, collection: Collection, previews: Previews) -> None:
        self.collection, self._previews = collection, previews
        identity = "\0".join([*collection.ids, *collection.fingerprints])
        self.key = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:16]
        self._captions, table, has_pictures = kinds.look(collection)
        self._table = None if has_pictures else table
        self.form = "pictures" if has_pictures else "table" if table else "text"
        self.header = self._table.header if self._table else None

    def whole(self, item: int) -> Json:
        """An item with all of its text and columns."""
        return self._item(item, range(len(self.header or ())), _ALL_LETTERS)

    def brief(self, items: Items, columns: Sequence[int] = ()) -> list[Json]:
        """Items as a listing has room for them."""
        return [self._item(item, columns, _LISTED_LETTERS) for item in items]

    def placed(self, view: Overview, items: Items, columns: Sequence[int]) -> list[Json]:
        """The same, each with its place."""
        return [each | place(view, each["item"]) for each in self.brief(items, columns)]

    def columns(self, these: Items, those: Items) -> list[int]:
        """The columns that best tell two sets of rows apart."""
        has_rows = self._table and len(these) and len(those)
        return telling_columns(self.collection, these, those)[:_LISTED_COLUMNS] if has_rows else []

    def search(self, words: str, among: np.ndarray) -> list[int]:
        """The items whose name, text or cells hold every one of the words."""
        found, texts = among.tolist(), self._texts
        for word in words.casefold().split():
            found = [item for item in found if word in texts[item]]
        return found

    @cached
    def _texts(self) -> list[str]:
        row = self._table.row if self._table else lambda item: []
        names = enumerate(zip(self.collection.ids, self._captions, strict=True))
        return [" ".join([*both, *row(item)]).casefold() for item, both in names]

    def _item(self, item: int, columns: Sequence[int], letters: int) -> Json:
        described: Json = {"item": int(item), "id": self._captions[item][:letters]}
        if self._table:
            row = self._table.row(item)
            described |= {"columns": [*columns], "cells": [row[at][:letters] for at in columns]}
        elif stills.exists(self.collection, item):
            described |= {"picture": True, "clip": self._previews.is_clip(item)}
        return described


def cluster(view: Overview, number: int) -> Json:
    """A cluster, or with -1 the items of no kind."""
    name = view.state.names.get(number, "")
    if "keywords" not in view.state.memo:
        view.state.memo["keywords"] = suggesting.keywords(view)
    keywords = view.state.memo["keywords"].get(number, [])
    return {"number": number, "name": name, "keywords": keywords, "size": len(view.members(number))}


def place(view: Overview, item: int) -> Json:
    number = int(view.labels[item])
    return {
        "cluster": {"number": number, "name": view.state.names.get(number, "")},
        "confidence": float(view.confidence[item]),
        "confirmed": bool(view.confirmed[item]),
    }
