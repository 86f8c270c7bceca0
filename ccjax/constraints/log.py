"""The log: all that was said, step by step. Everything else follows from it."""

import copy
import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ccjax.base.caching import cached
from ccjax.constraints.answers import Answer
from ccjax.constraints.closure import Constraints
from ccjax.constraints.conflicts import Resolver
from ccjax.constraints.table import Table, tabulate

ABSENT = -1
UNNUMBERED = -2
# The name that junk carries.
NO_KIND = "(no kind)"
# The purposes of answers that nobody gave outright. They keep named kinds apart, and a group
# together when an item has left it.
NAMES_DIFFER, RELINK = "names differ", "relink"
# What a log knows that only a step with names can change.
_ABOUT_NAMES = "names", "labelled", "carriers", "labelled_items"


class Entry(NamedTuple):
    """An answer in the log.

    Attributes:
      number: Never that of another entry, even after an undo.
      origin: The kind of step that made it.
      inherited: It was given about an item that has gone, and another of that kind stands in. It
        constrains the clusters, but must not be shown.
    """

    number: int
    origin: str
    answer: Answer
    inherited: bool = False


class Name(NamedTuple):
    """A name for the cluster that holds `item`, which then had the number `cluster`."""

    item: int
    cluster: int
    name: str


class Labelled(NamedTuple):
    """The items that were themselves given a name.

    Attributes:
      named: With a kind, or as junk.
      known: Those whose labels came from elsewhere. Unlike those asked about, they are typical.
      unsure: With an empty name.
    """

    named: np.ndarray
    known: np.ndarray
    unsure: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Checkpoint:
    """What a refit found, in a form that is small enough to keep.

    Attributes:
      through: The last step that it knew of. One in the background takes effect after a later one.
      n_answers: The log's `n_said` then.
      weights: The learner's, or None before it has any.
      basis: Identifies the features and settings that `parameters` are valid for.
      parameters: The model's.
    """

    through: int
    n_answers: int
    weights: Any = None
    basis: str = ""
    parameters: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Step:
    """What one undo takes back.

    Attributes:
      origin: The kind of step: "answer", "label", "known", "kinds", or a correction such as "move".
      summary: What it did, in a few words.
      answers: The answers that it added.
      withdrawn: The numbers of the entries that it took back.
      names: The names that it gave. An empty one clears the item's earlier name.
      source: Who spoke, if not a person: a file's name, or the oracle of a config run.
      count: The number of classes before and after it, if it raised that.
      number: Never that of another step.
      first_entry: The number of its first answer. The others count on.
      moves: (2, m) the followed items whose cluster's number changed, and their new numbers.
      checkpoint: The refit that took effect after it, if any.
    """

    origin: str = "answer"
    summary: str = ""
    answers: Sequence[Answer] = ()
    withdrawn: Sequence[int] = ()
    names: Sequence[Name] = ()
    source: str = ""
    count: tuple[int, int] | None = None
    number: int = 0
    first_entry: int = 0
    moves: np.ndarray = dataclasses.field(
        default_factory=lambda: np.empty((2, 0), int), compare=False, repr=False
    )
    checkpoint: Checkpoint | None = dataclasses.field(default=None, compare=False, repr=False)

    @property
    def is_reply(self) -> bool:
        """Whether it answers a question."""
        return self.origin in ("answer", "label")

    @cached
    def entries(self) -> list[Entry]:
        return [Entry(self.first_entry + at, self.origin, a) for at, a in enumerate(self.answers)]

    def about(self, items: np.ndarray) -> "Step":
        """The same step, with `items[i]` in place of each item i."""
        return dataclasses.replace(
            self,
            answers=tuple(answer.about(items) for answer in self.answers),
            names=tuple(
                Name(int(items[item]), cluster, name) for item, cluster, name in self.names
            ),
            moves=np.stack([items[self.moves[0]], self.moves[1]]),
        )


class Log:
    """A sequence of steps, and what is in force after them. It never changes.

    Args:
      n_items: Items from this number on have gone, or have not come in yet. Steps keep them.
      n_clusters: The number of classes that the settings give, if any.
      steps: The first is the start, which cannot be undone.
      counters: The next step's number and the next entry's.
      like: A log that begins alike, whose conflicts need not be resolved again.

    Attributes:
      n_clusters: That number, as the steps have raised it.
      entries: The answers in force, oldest first, unsure ones and those set aside included.
      answers: The same, without their numbers.
      resolver: Knows which of them stand.
    """

    def __init__(
        self,
        n_items: int,
        n_clusters: int | None = None,
        steps: Sequence[Step] = (Step("start"),),
        counters: tuple[int, int] = (1, 1),
        like: "Log | None" = None,
    ) -> None:
        self.n_items, self._told = n_items, n_clusters
        for before, after in (step.count for step in steps if step.count):
            n_clusters = after if n_clusters == before else n_clusters
        self.n_clusters = n_clusters
        self.steps, self.counters = tuple(steps), counters
        withdrawn = {number for step in steps for number in step.withdrawn}
        said = [e for step in steps for e in step.entries if e.number not in withdrawn]
        self._heirs = _heirs([e.answer for e in said if not self._is_here(e.answer)], n_items)
        self.entries = tuple(self._in_force(said))
        self.answers = tuple(entry.answer for entry in self.entries)
        resolver = Resolver(n_items, n_clusters)
        resolver = like.resolver if like and like.n_clusters == n_clusters else resolver
        self.resolver: Resolver = resolver.for_answers(self.answers)

    @property
    def constraints(self) -> Constraints:
        """What follows from the standing answers."""
        return self.resolver.constraints

    @cached
    def table(self) -> Table:
        """The entries as columns."""
        return tabulate(self.entries)

    @cached
    def set_aside(self) -> list[Entry]:
        """The entries that lost a conflict."""
        return [self.entries[position] for position in self.resolver.losers]

    @cached
    def is_standing(self) -> np.ndarray:
        """(q,) whether the constraints rest on each entry."""
        is_standing = self.table.is_decided.copy()
        is_standing[self.resolver.losers] = False
        return is_standing

    @cached
    def standing(self) -> list[Entry]:
        """Those entries."""
        return list(itertools.compress(self.entries, self.is_standing.tolist()))

    @cached
    def replies(self) -> list[Entry | Name]:
        """What was said to questions and still holds, oldest first: pairs, and items' kinds."""
        in_force = {
            e.number for e in self.entries if not e.inherited and e.answer.purpose != RELINK
        }
        replies: list[Entry | Name] = []
        for step in self.steps:
            if step.origin in ("answer", "revise"):
                replies += [entry for entry in step.entries if entry.number in in_force]
            if step.is_reply:
                replies += [name for name in step.names if name.item < self.n_items]
        return replies

    @cached
    def n_said(self) -> int:
        """How many answers are in force, counting a label as one."""
        n_labels = sum(step.origin == "label" for step in self.steps)
        return n_labels + int(np.sum(~np.isin(self.table.origins, ("label", "name"))))

    @cached
    def labelled(self) -> dict[int, str]:
        """The name that each item was itself given: `NO_KIND` for junk, and empty for unsure."""
        direct = (step for step in self.steps if step.is_reply or step.origin in ("known", "junk"))
        given = {name.item for step in direct for name in step.names if name.name or step.is_reply}
        return {name.item: name.name for name in self.names if name.item in given}

    @cached
    def labelled_items(self) -> Labelled:
        steps = (step for step in self.steps if step.origin == "known")
        known = {name.item for step in steps for name in step.names}
        items = np.fromiter(self.labelled, int)
        has_name = np.fromiter(map(bool, self.labelled.values()), bool)
        is_known = has_name & np.isin(items, [*known])
        return Labelled(items[has_name], items[is_known], items[~has_name])

    @cached
    def carriers(self) -> dict[str, list[int]]:
        """The items that carry each name: those labelled so, and those shown when it was given."""
        carriers: dict[str, list[int]] = {}
        for name in self.names:
            if name.name and name.item != ABSENT:
                carriers.setdefault(name.name, []).append(name.item)
        return carriers

    @cached
    def junk(self) -> list[int]:
        """The items said to be of no kind, unless a later answer has linked them to another."""
        groups, group_of = self.constraints.groups, self.constraints.group_of
        return [i for i in self.carriers.get(NO_KIND, ()) if len(groups.get(group_of(i), ())) < 2]

    @cached
    def names(self) -> list[Name]:
        """Each item's latest name, oldest first. The item is `ABSENT` if it left no heir."""
        latest: dict[int, Name] = {}
        for name in (n for step in self.steps if step.origin != "kinds" for n in step.names):
            item = self._heirs.get(name.item, name.item)
            latest.pop(item, None)
            heir = item if item < self.n_items else ABSENT
            latest[item] = name if heir == name.item else name._replace(item=heir)
        return list(latest.values())

    @property
    def hints(self) -> Sequence[Name]:
        """The latest names that the clusters were started from, on items that words picked."""
        return next((step.names for step in self.steps[::-1] if step.origin == "kinds"), ())

    @property
    def kinds(self) -> list[str]:
        return [*dict.fromkeys(hint.name for hint in self.hints)]

    @property
    def checkpoint(self) -> Checkpoint | None:
        """The refit in effect."""
        return next((step.checkpoint for step in self.steps[::-1] if step.checkpoint), None)

    @property
    def weights(self) -> Any:
        """The learner's weights in effect, if any."""
        return self.checkpoint.weights if self.checkpoint else None

    @property
    def last_step(self) -> Step | None:
        """What undo takes back. It passes over steps whose answers are all out of sight."""
        for step in self.steps[:0:-1]:
            if step.origin == "label":
                is_seen = step.names[0].item < self.n_items
            else:
                is_seen = not step.answers or any(map(self._is_here, step.answers))
            if is_seen:
                return step
        return None

    def numbers(self, through: int | None = None) -> np.ndarray:
        """(n,) cluster numbers after a step, by default the last; `UNNUMBERED` if not followed."""
        steps = (step for step in self.steps if through is None or step.number <= through)
        items, moved_to = np.hstack([step.moves for step in steps])
        numbers, here = np.full(self.n_items, UNNUMBERED), items < self.n_items
        numbers[items[here]] = moved_to[here]
        return numbers

    def plus(self, *steps: Step) -> "Log":
        """The log with more steps, which get their numbers here."""
        numbered, (number, first_entry) = [], self.counters
        for step in steps:
            numbered.append(dataclasses.replace(step, number=number, first_entry=first_entry))
            number, first_entry = number + 1, first_entry + len(step.answers)
        if any(s.withdrawn or s.count or not all(map(self._is_here, s.answers)) for s in steps):
            return self._of([*self.steps, *numbered], (number, first_entry))
        return self._extended(numbered, (number, first_entry))

    def minus(self, undone: Step) -> "Log":
        """The log without a step, and without the refits that knew of it."""
        at = [step.number for step in self.steps].index(undone.number)
        later = (dataclasses.replace(step, checkpoint=None) for step in self.steps[at + 1 :])
        return self._of([*self.steps[:at], *later], self.counters)

    def through(self, number: int) -> "Log":
        """The log as it was after a step."""
        return self._of([step for step in self.steps if step.number <= number], self.counters)

    def amended(self, **outcome: Any) -> "Log":
        """The log with other `moves` or another `checkpoint` in its last step."""
        other = copy.copy(self)
        other.steps = (*self.steps[:-1], dataclasses.replace(self.steps[-1], **outcome))
        return other

    def _extended(self, steps: Sequence[Step], counters: tuple[int, int]) -> "Log":
        """The same for steps that only add, without another pass over all that was said."""
        log, entries = Log.__new__(Log), [entry for step in steps for entry in step.entries]
        answers = [entry.answer for entry in entries]
        kept = ["n_items", "n_clusters", "_told", "_heirs"]
        kept += () if any(step.names for step in steps) else _ABOUT_NAMES
        vars(log).update(
            {name: vars(self)[name] for name in kept if name in vars(self)},
            steps=(*self.steps, *steps),
            counters=counters,
            entries=(*self.entries, *entries),
            answers=(*self.answers, *answers),
            table=self.table.followed_by(tabulate(entries)),
            resolver=self.resolver.plus(answers),
        )
        return log

    def _of(self, steps: Sequence[Step], counters: tuple[int, int]) -> "Log":
        return Log(self.n_items, self._told, steps, counters, like=self)

    def _is_here(self, answer: Answer) -> bool:
        return answer.i < self.n_items and answer.j < self.n_items

    def _in_force(self, said: Sequence[Entry]) -> Iterator[Entry]:
        for entry in said:
            if self._is_here(answer := entry.answer):
                yield entry
            elif answer.same is not None:
                i, j = (self._heirs.get(item, item) for item in (answer.i, answer.j))
                if i != j and self._is_here(answer := answer._replace(i=i, j=j)):
                    yield entry._replace(answer=answer, inherited=True)


def _heirs(answers: Sequence[Answer], n_items: int) -> dict[int, int]:
    """For each item that has gone, the present one that is most surely of its kind."""
    links = sorted((a for a in answers if a.same), key=lambda a: (not a.certain, -a.strength))
    heirs: dict[int, int] = {}
    n_found = -1
    while n_found < len(heirs):  # Each pass reaches one link further into those that have gone.
        n_found = len(heirs)
        for gone, other in (ends for a in links for ends in ((a.i, a.j), (a.j, a.i))):
            if gone >= n_items > (heir := heirs.get(other, other)):
                heirs.setdefault(gone, heir)
    return heirs
