"""What the page shows, as plain values for JSON."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from ccjax.constraints import Entry, Name
from ccjax.constraints.log import NO_KIND
from ccjax.report.figures import tsne
from ccjax.web import items, questions
from ccjax.web.items import Describer, Json
from ccjax.workdir import Session, suggesting
from ccjax.workdir.overview import Overview

_PAGE = {"clusters": 48, "members": 60, "answers": 48}
_MAPPED_COLUMNS = 6
_MOST_MAPPED = 1500
_MOST_DESCRIBED = 120


class Views:
    """Describes a session. No reply grows with the number of items.

    `most` is how many items a screen has room for, or None for pairs only.
    """

    def __init__(self, session: Session, shown: Describer) -> None:
        self._session, self._shown = session, shown
        self._map_lock = threading.Lock()
        self._map: tuple[Any, np.ndarray, np.ndarray] | None = None

    def info(self) -> Json:
        """What stays the same while the server runs."""
        shown = self._shown
        return {
            "key": shown.key,
            "title": self._session.title,
            "kind": shown.form,
            "header": shown.header,
            "clips": shown.form == "pictures" and shown.whole(0).get("clip", False),
            "takes_words": shown.collection.frames is not None or bool(shown.collection.texts),
            "describes": suggesting.can_describe(self._session.overview()),
            "notes": list(shown.collection.notes),
        }

    def state(self, most: int | None) -> Json:
        """The question, and whatever else must be there the moment that a key is pressed."""
        session = self._session
        with session.lock:
            view, step, revision = session.overview(), session.last_step, session.revision
            asked = (
                session.ask_many(most) if most else (pair := session.ask()) and (pair[0], [pair[1]])
            )
        joined, total = session.counts
        return {
            "question": asked and questions.question(self._shown, view, *asked),
            "step": step and {"number": step.number, "summary": step.summary},
            "revision": revision,
            "newer": session.has_newer,
            "count": view.state.n_clusters,
            "joined": joined,
            "total": total,
            "learning": session.is_learning,
            "trouble": session.trouble,
        }

    def progress(self) -> Json:
        """The signs of when to stop."""
        view, progress = self._session.overview(), self._session.progress()
        signs = {"advice": progress.advice}
        return progress._asdict() | signs | {"n_confirmed": int(view.state.confirmed.sum())}

    def upcoming(self, most: int | None) -> Json:
        """Has the next question prepared, and lists the items to preload for it."""
        return {"items": self._shown.brief(self._session.look_ahead(most))}

    def review(self, most: int) -> Json:
        """The review's next question."""
        return {"question": questions.to_review(self._shown, self._session.overview(), most)}

    def which_kind(self, item: int) -> Json:
        """The question "which kind is this?" about any item."""
        return {"question": questions.which_kind(self._shown, self._session.overview(), item)}

    def item(self, item: int) -> Json:
        """One item in full, with its place."""
        return self._shown.whole(item) | items.place(self._session.overview(), item)

    def found(self, words: str, like: int | None, offset: int) -> Json:
        """A page of the items that hold some words, or of those most like one."""
        view = self._session.overview()
        ranked: Any = self._shown.search(words, view.items) if like is None else view.alike(like)
        n_matches = len(ranked)
        if like is None and words.strip() and suggesting.can_describe(view):
            ranked = [
                *dict.fromkeys(
                    [*ranked, *suggesting.described(view, words)[:_MOST_DESCRIBED].tolist()]
                )
            ]
        members, paging = _page(ranked, offset, _PAGE["members"])
        columns = self._shown.columns(members, view.items)
        example = None if like is None else self._shown.placed(view, [like], columns)[0]
        return paging | {
            "members": self._shown.placed(view, members, columns),
            "example": example,
            "n_matches": n_matches,
        }

    def clusters(self, offset: int) -> Json:
        """A page of the gallery. The items of no kind come last, together."""
        view, brief = self._session.overview(), self._shown.brief
        strays = [-1] if (view.state.labels < 0).any() else []
        numbers, paging = _page([*view.clusters, *strays], offset, _PAGE["clusters"])
        count = 5 if self._shown.form == "pictures" else 3
        cards = []
        for number in numbers:
            typical = view.typical(number)[:count].tolist()
            doubtful = [i for i in view.doubtful(number)[: 2 * count].tolist() if i not in typical]
            columns = self._shown.columns(view.members(number), view.items)
            members = {
                "typical": brief(typical, columns),
                "doubtful": brief(doubtful[:count], columns),
            }
            cards.append(items.cluster(view, number) | members)
        return paging | {"clusters": cards, "n_clusters": len(view.clusters)}

    def covers(self) -> Json:
        """Every cluster with one item, to choose from."""
        view = self._session.overview()
        covers = self._shown.brief([view.cover(number) for number in view.clusters])
        both = zip(view.clusters, covers, strict=True)
        return {
            "clusters": [items.cluster(view, number) | {"cover": cover} for number, cover in both]
        }

    def cluster(self, number: int, order: str, offset: int) -> Json:
        """A page of one cluster's members."""
        view = self._session.overview()
        ranked = view.typical(number) if order == "typical" else view.doubtful(number)
        members, paging = _page(ranked, offset, _PAGE["members"])
        columns = self._shown.columns(view.members(number), view.items)
        return (
            items.cluster(view, number)
            | paging
            | {"members": self._shown.placed(view, members, columns)}
        )

    def halves(self, number: int) -> Json:
        """A proposed split."""
        parts = self._session.halves(number)
        columns = self._shown.columns(*parts)
        return {"parts": [self._shown.brief(part, columns) for part in parts]}

    def answers(self, only: str, offset: int) -> Json:
        """A page of the replies to questions, or of some other entries, newest first."""
        view = self._session.overview()
        log = view.state.log
        own = [entry for entry in log.entries if not entry.inherited]
        losers, replies = set(log.set_aside), set(log.replies)
        chosen = {
            "set_aside": [entry for entry in own if entry in losers],
            "unsure": [entry for entry in own if entry.answer.same is None],
            "others": [e for e in own if e not in replies and (e.origin != "label" or e in losers)],
        }.get(only, log.replies)
        said, paging = _page(chosen[::-1], offset, _PAGE["answers"])
        listed = [
            self._label(view, each)
            if isinstance(each, Name)
            else self.entry(view.in_items(each)) | {"set_aside": each in losers}
            for each in said
        ]
        return paging | {"answers": listed, "n_answers": len(log.replies)}

    def entry(self, entry: Entry) -> Json:
        """One answer with its two items."""
        i, j, same = entry.answer[:3]
        a, b = self._shown.brief([i, j], self._shown.columns([i], [j]))
        return {"number": entry.number, "origin": entry.origin, "same": same, "a": a, "b": b}

    def map(self) -> Json:
        """A sample of the items, placed by t-SNE. The layout stays until the features change."""
        view = self._session.overview()
        with self._map_lock:
            if self._map is None or self._map[0] is not view.features:
                # The loop's rows are in no meaningful order, so the first are a fair sample.
                self._map = (
                    view.features,
                    view.item_of[:_MOST_MAPPED],
                    tsne(view.features[:_MOST_MAPPED]),
                )
            _, sample, places = self._map
        columns = {
            number: self._shown.columns(view.members(number), view.items)[:_MAPPED_COLUMNS]
            for number in set(view.labels[sample].tolist())
        }
        points = [
            self._shown.placed(view, [item], columns[view.labels[item]])[0] | {"x": x, "y": y}
            for item, (x, y) in zip(sample, places.round(4).tolist(), strict=True)
        ]
        return {"points": points, "total": len(view.items)}

    def _label(self, view: Overview, name: Name) -> Json:
        item = int(view.item_of[name.item])
        (described,) = self._shown.brief([item], self._shown.columns([item], view.items))
        return {"a": described, "label": {NO_KIND: "junk", "": "unsure"}.get(name.name, name.name)}


def _page(things: Sequence[Any] | np.ndarray, offset: int, limit: int) -> tuple[Any, Json]:
    offset = max(0, min(offset, (len(things) - 1) // limit * limit))
    paging = {"offset": offset, "limit": limit, "total": len(things)}
    return things[offset : offset + limit], paging
