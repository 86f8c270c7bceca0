"""Turns replies into steps: "this is a cat", "this is junk", and "these are the same kind"."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence, Set

from ccjax.base.validation import as_name
from ccjax.constraints import Answer, Entry, Name, Step
from ccjax.constraints.log import ABSENT, NAMES_DIFFER, NO_KIND, RELINK
from ccjax.state import State

_VERDICTS = {True: "same", False: "different", None: "unsure"}


def screen(state: State, answers: Sequence[Answer], junk: Set[int] = frozenset()) -> Step:
    """The step for some pairs, and for the items that were marked as junk beside them."""
    summary = f"Answered about {len(answers) + len(junk)} items"
    if len(answers) + len(junk) == 1:
        summary = f"Answered {'junk' if junk else _VERDICTS[answers[0].same]}"
    cut, relinks = (
        detach(state.log.standing, junk, state.constraints.group_of) if junk else ([], [])
    )
    names = tuple(Name(item, ABSENT, NO_KIND) for item in sorted(junk))
    return Step("answer", summary, (*answers, *relinks), tuple(e.number for e in cut), names)


def label(state: State, item: int, text: object) -> Step:
    """The step that names an item's kind. None is junk, and an empty name is "unsure".

    The item is linked to the surest example of that name, and examples of different names differ.
    All these answers are fallible, since any example may have been a slip.
    """
    name = NO_KIND if text is None else as_name(text)
    name = next(
        (
            known
            for known in (*state.log.carriers, *state.log.kinds)
            if known.casefold() == name.casefold()
        ),
        name,
    )
    names = (Name(item, ABSENT, name),)
    if not name:
        return Step("label", "Answered unsure", names=names)
    if name == NO_KIND:
        cut, relinks = detach(state.log.standing, {item}, state.constraints.group_of)
        return Step("label", "Answered junk", tuple(relinks), tuple(e.number for e in cut), names)
    cut, relinks = [], []
    if state.log.labelled.get(item, "") not in ("", name):  # The person has changed their mind.
        cut, relinks = detach(state.log.standing, {item}, state.constraints.group_of)
        cut += [
            e
            for e in state.log.standing
            if e.origin == "label" and not e.answer.same and item in e.answer[:2]
        ]
    examples = _examples(state, without=item)
    own = examples.pop(name, item)
    answers = [Answer(item, own, True), *relinks] if own != item else relinks
    answers += [
        Answer(own, other, False, purpose=NAMES_DIFFER)
        for other in examples.values()
        if cut or state.constraints.relation(own, other) is not False
    ]
    return Step("label", f"Answered {name}", tuple(answers), tuple(e.number for e in cut), names)


def detach(
    standing: Iterable[Entry], leaving: Set[int], group_of: Callable[[int], int]
) -> tuple[list[Entry], list[Answer]]:
    """The links that tie some items to others, and new ones that keep those others together."""
    cut, left_behind = [], defaultdict[int, dict[int, None]](dict)
    for entry in standing:
        if entry.answer.same and len(staying := {entry.answer.i, entry.answer.j} - leaving) == 1:
            cut.append(entry)
            left_behind[group_of(other := staying.pop())][other] = None
    return cut, [
        Answer(first, i, True, purpose=RELINK)
        for first, *rest in left_behind.values()
        for i in rest
    ]


def _examples(state: State, without: int) -> dict[str, int]:
    """For each name, the carrier that most others are linked to, and that was least surprising."""
    constraints, expected = state.constraints, dict[int, float]()
    for answer in constraints.answers:
        if answer.same:
            expected[answer.i] = max(expected.get(answer.i, 0), answer.expected)
    examples = {}
    for name, carriers in state.log.carriers.items():
        if name != NO_KIND and (carriers := [item for item in carriers if item != without]):
            votes = Counter(map(constraints.group_of, carriers))
            ranks = {i: (votes[constraints.group_of(i)], expected.get(i, 0)) for i in carriers}
            examples[name] = max(ranks, key=ranks.__getitem__)
    return examples
