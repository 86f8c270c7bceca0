"""What the page shows, as plain values for JSON."""

import hashlib
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from ccjax.constraints import Entry
from ccjax.data import kinds, stills
from ccjax.data.compare import Items, differences, telling_columns
from ccjax.report.figures import tsne
from ccjax.web.previews import Previews
from ccjax.workdir import Session
from ccjax.workdir.overview import Overview

Json = dict[str, Any]

_PAGE = {"clusters": 48, "members": 60, "answers": 48}
_LISTED_COLUMNS, _MAPPED_COLUMNS = 24, 6
_LISTED_LETTERS, _ASKED_LETTERS = 300, 20_000
_MOST_MAPPED = 1500


class Views:
    """Describes a session. No reply grows with the number of items.

    Attributes:
      key: Changes when item numbers come to mean other items.
    """

    def __init__(self, session: Session, previews: Previews) -> None:
        self._session, self._previews = session, previews
        self._collection = collection = session.collection
        identity = "\0".join([*collection.ids, *collection.fingerprints])
        self.key = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:16]
        self._captions, table, self._has_pictures = kinds.look(collection)
        self._table = None if self._has_pictures else table
        self._map_lock = threading.Lock()
        self._map: tuple[Any, np.ndarray, np.ndarray] | None = None

    def info(self) -> Json:
        """What stays the same while the server runs."""
        kind = "pictures" if self._has_pictures else "table" if self._table else "text"
        header = self._table and self._table.header
        return {"key": self.key, "title": self._session.title, "kind": kind, "header": header}

    def state(self) -> Json:
        """The question, and whatever else must be there the moment that a key is pressed."""
        session = self._session
        with session.lock:
            pair, step, revision = session.ask(), session.last_step, session.revision
        question: Json | None = None
        if pair:
            columns = range(len(self._table.header) if self._table else 0)
            a, b = (self._item(item, columns, _ASKED_LETTERS) for item in pair)
            question = {"a": a, "b": b}
            if self._table:
                question["differences"] = differences(self._collection, *pair)
        joined, total = session.counts
        return {
            "question": question,
            "step": step and {"number": step.number, "summary": step.summary},
            "revision": revision,
            "newer": session.has_newer,
            "joined": joined,
            "total": total,
            "learning": session.is_learning,
            "trouble": session.trouble,
        }

    def progress(self) -> Json:
        """The signs of when to stop."""
        progress = self._session.progress()
        return progress._asdict() | {"settled": progress.settled, "advice": progress.advice}

    def upcoming(self) -> Json:
        """Has the next question prepared, and lists the items to preload for it."""
        return {"items": [*map(self._item, self._session.look_ahead())]}

    def clusters(self, offset: int) -> Json:
        """A page of the gallery."""
        view = self._session.overview()
        numbers, paging = _page(list(view.clusters), offset, _PAGE["clusters"])
        shown = 5 if self._has_pictures else 3
        cards = []
        for number in numbers:
            typical = view.typical(number)[:shown].tolist()
            doubtful = [i for i in view.doubtful(number)[: 2 * shown].tolist() if i not in typical]
            parts = {"typical": typical, "doubtful": doubtful[:shown]}
            columns = self._columns(view.members(number), view.items)
            members = {part: [self._item(i, columns) for i in parts[part]] for part in parts}
            cards.append(_cluster(view, number) | members)
        return paging | {"clusters": cards}

    def covers(self) -> Json:
        """Every cluster with one item, to choose from."""
        view = self._session.overview()
        return {
            "clusters": [
                _cluster(view, number) | {"cover": self._item(view.cover(number))}
                for number in view.clusters
            ]
        }

    def cluster(self, number: int, order: str, offset: int) -> Json:
        """A page of one cluster's members."""
        view = self._session.overview()
        ranked = view.typical(number) if order == "typical" else view.doubtful(number)
        items, paging = _page(ranked, offset, _PAGE["members"])
        columns = self._columns(view.members(number), view.items)
        members = [
            self._item(item, columns)
            | {"confidence": float(view.confidence[item]), "settled": view.is_settled(item)}
            for item in items
        ]
        return _cluster(view, number) | paging | {"members": members}

    def halves(self, number: int) -> Json:
        """A proposed split."""
        parts = self._session.halves(number)
        columns = self._columns(*parts)
        return {"parts": [[self._item(item, columns) for item in part] for part in parts]}

    def answers(self, only: str, offset: int) -> Json:
        """A page of the answers, newest first."""
        view = self._session.overview()
        wanted = {
            "asked": lambda entry: entry.origin == "answer",
            "set_aside": lambda entry: entry.answer in view.set_aside,
            "unsure": lambda entry: entry.answer.same is None,
        }.get(only)
        entries, paging = _page([*filter(wanted, view.entries[::-1])], offset, _PAGE["answers"])
        listed = [self.entry(e) | {"set_aside": e.answer in view.set_aside} for e in entries]
        return paging | {"answers": listed}

    def entry(self, entry: Entry) -> Json:
        """One answer with its two items."""
        i, j, same = entry.answer[:3]
        columns = self._columns([i], [j])
        items = {"a": self._item(i, columns), "b": self._item(j, columns)}
        return {"number": entry.number, "origin": entry.origin, "same": same} | items

    def map(self) -> Json:
        """A sample of the items, placed by t-SNE. The layout stays until the features change."""
        view = self._session.overview()
        with self._map_lock:
            if self._map is None or self._map[0] is not view.features:
                # The loop's rows are shuffled, so the first of them are a fair sample.
                sample = view.items[view.rows[view.items] < _MOST_MAPPED]
                self._map = view.features, sample, tsne(view.features[view.rows[sample]])
            _, sample, places = self._map
        columns = {
            number: self._columns(view.members(number), view.items)[:_MAPPED_COLUMNS]
            for number in set(view.labels[sample].tolist())
        }
        points = [
            self._item(item, columns[view.labels[item]])
            | {"x": x, "y": y, "cluster": int(view.labels[item])}
            | {"confidence": float(view.confidence[item])}
            for item, (x, y) in zip(sample, places.round(4).tolist(), strict=True)
        ]
        clusters = [_cluster(view, number) for number in view.clusters]
        return {"points": points, "clusters": clusters, "total": len(view.items)}

    def _columns(self, these: Items, those: Items) -> list[int]:
        """The columns that a listing has room for."""
        ranked = telling_columns(self._collection, these, those) if self._table else []
        return ranked[:_LISTED_COLUMNS]

    def _item(self, item: int, columns: Sequence[int] = (), letters: int = _LISTED_LETTERS) -> Json:
        described: Json = {"item": int(item), "id": self._captions[item][:letters]}
        if self._table:
            row = self._table.row(item)
            described |= {"columns": [*columns], "cells": [row[at][:letters] for at in columns]}
        elif stills.exists(self._collection, item):
            described |= {"picture": True, "clip": self._previews.is_clip(item)}
        return described


def _cluster(view: Overview, number: int) -> Json:
    return {"number": number, "name": view.names.get(number, ""), "size": len(view.members(number))}


def _page(things: Sequence[Any] | np.ndarray, offset: int, limit: int) -> tuple[Any, Json]:
    offset = max(0, min(offset, (len(things) - 1) // limit * limit))
    paging = {"offset": offset, "limit": limit, "total": len(things)}
    return things[offset : offset + limit], paging
