"""The three forms of question, and the review's screens, as plain values for JSON."""

from collections.abc import Sequence

import numpy as np

from ccjax.data.compare import differences
from ccjax.query import review
from ccjax.web import items
from ccjax.web.items import Describer, Json
from ccjax.workdir.overview import Overview

_OFFERED_KINDS = 9
_EXAMPLES = 3


def question(shown: Describer, view: Overview, item: int, others: Sequence[int]) -> Json:
    """An item against no others, one, or many."""
    if not others:
        return which_kind(shown, view, item)
    if len(others) == 1:
        gaps = differences(shown.collection, item, others[0]) if shown.header else None
        return {
            "form": "pair",
            "a": shown.whole(item),
            "b": shown.whole(others[0]),
            "differences": gaps,
        }
    return _screen(shown, view, item, others)


def which_kind(shown: Describer, view: Overview, item: int) -> Json:
    """An item alone, with the likeliest clusters and all names."""
    asked = _asked_with(view, item)
    kinds = []
    for number in view.likeliest(item)[:_OFFERED_KINDS]:
        examples = [other for other in view.examples(number, 9) if other != item]
        # An unnamed cluster is chosen by saying "same" of an example, which takes one answer only.
        if partners := [other for other in examples if other not in asked]:
            kinds.append((number, partners[0], examples[:_EXAMPLES]))
    columns = (
        shown.columns(*(view.members(number) for number, *_ in kinds[:2]))
        if len(kinds) > 1
        else shown.columns([item], view.items)
    )
    return {
        "form": "kind",
        "item": shown.whole(item),
        "row": shown.brief([item], columns)[0],
        "kinds": [
            items.cluster(view, number)
            | {"partner": partner, "examples": shown.brief(examples, columns)}
            for number, partner, examples in kinds
        ],
        "names": sorted({*view.names.values(), *view.state.log.kinds}, key=str.casefold),
    }


def to_review(shown: Describer, view: Overview, most: int) -> Json | None:
    """The review's next question, or None when every item has been seen."""
    if (found := review.next_screen(view.state, most)) is None:
        return _which_cluster(shown, view)
    number, members = found[0], view.item_of[found[1]].tolist()
    if number < 0:
        tiles = shown.brief(members, shown.columns(members, view.items))
        return {"form": "screen", "item": None, "examples": [], "others": tiles, "presumed": True}
    example = view.examples(number, 1)[0]
    asked = _asked_with(view, example) | {example}
    if not (others := [item for item in members if item not in asked]):
        return which_kind(shown, view, members[0])
    return _screen(shown, view, example, others) | {"presumed": True}


def _which_cluster(shown: Describer, view: Overview) -> Json | None:
    """Beside named clusters, one without a name may be part of any, and no screen shows that."""
    state = view.state
    unnamed = set(state.labels_in_use.tolist()) - {*state.names, -1} if state.names else ()
    examples = (view.examples(number, 1)[0] for number in sorted(unnamed))
    item = next((i for i in examples if view.rows[i] not in state.log.labelled), None)
    return None if item is None else which_kind(shown, view, item)


def _screen(shown: Describer, view: Overview, item: int, others: Sequence[int]) -> Json:
    """The item comes with more examples of its kind, if a person has confirmed any."""
    number = int(view.labels[item])
    is_example = number >= 0 and view.confirmed[item]
    kin = [i for i in view.examples(number, _EXAMPLES) if view.confirmed[i]] if is_example else []
    examples = [*dict.fromkeys([item, *(i for i in kin if i not in others)])][:_EXAMPLES]
    columns = shown.columns(view.members(number), view.items)
    return {
        "form": "screen",
        "item": item,
        "name": view.state.names.get(number, "") if is_example else "",
        "examples": shown.brief(examples, columns),
        "others": shown.brief(others, columns),
        "presumed": bool(np.mean(view.labels[[*others]] == number) >= 0.5),
    }


def _asked_with(view: Overview, item: int) -> set[int]:
    entries, about = view.state.log.entries, np.flatnonzero((view.pairs == item).any(axis=1))
    return {int(view.pairs[at].sum() - item) for at in about if not entries[at].inherited}
