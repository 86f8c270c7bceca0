"""The constraints that `fit` is given: reading them, and whether k clusters can keep them."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ccjax.base.errors import InconsistentConstraints, InputError
from ccjax.base.validation import known_labels
from ccjax.cluster.assign import checked
from ccjax.constraints import Answer, Constraints, Links, contract, inconsistent
from ccjax.constraints.colouring import Colouring, broken, colour, colour_anyhow
from ccjax.constraints.links import as_pairs
from ccjax.loop.known import label_links


class Pairs(NamedTuple):
    """Constraints as the user gave them: (m, 2) row numbers of each kind."""

    must_link: np.ndarray
    cannot_link: np.ndarray

    def broken_by(self, labels: np.ndarray) -> list[tuple[int, int, bool]]:
        found = []
        for ends, same in zip(self, (True, False), strict=True):
            a, b = labels[ends.T]
            found += [(i, j, same) for i, j in ends[(a == b) != same].tolist()]
        return found


class Feasible(NamedTuple):
    """Constraints that k clusters can keep.

    Attributes:
      witness: (groups,) labels that do, where those were hard to find. Clusterers start there.
    """

    links: Links
    witness: np.ndarray | None


def read(
    n_items: int,
    y: ArrayLike | None,
    must_link: ArrayLike | None,
    cannot_link: ArrayLike | None,
    row_ids: ArrayLike | None,
) -> Pairs:
    """The arguments of `fit`, as pairs of its rows."""
    given = {"must_link": must_link, "cannot_link": cannot_link}
    if row_ids is None:
        pairs = [as_pairs(each, n_items, name) for name, each in given.items()]
    else:
        ids = np.asarray(row_ids)
        if ids.shape != (n_items,) or ids.dtype.kind not in "iu" or len(set(ids)) < n_items:
            raise InputError(f"row_ids must be {n_items:,} different whole numbers, one per row.")
        named = (as_pairs(each, 2**62, name) for name, each in given.items())
        rows = (pd.Index(ids).get_indexer(each.ravel()).reshape(-1, 2) for each in named)
        pairs = [each[(each >= 0).all(axis=1)] for each in rows]
    # A complete y is the truth, which scikit-learn passes to every clusterer for its scorer's sake.
    labels = known_labels(y, n_items) if np.ndim(np.asarray(y, object)) == 1 else {}
    if len(labels) < n_items:
        implied = np.array([link[:3] for link in label_links(labels)], int).reshape(-1, 3)
        pairs = [
            np.r_[p, implied[implied[:, 2] == same, :2]]
            for p, same in zip(pairs, (1, 0), strict=True)
        ]
    return Pairs(*pairs)


def feasible(n_items: int, pairs: Pairs, n_clusters: int, data: Any = None) -> Feasible:
    """The pairs as `Links`, once it is certain that `n_clusters` non-empty clusters keep them.

    Rows of `data` that lie close together guide the search, if it does not succeed at once.
    """
    links = contract(n_items, *pairs)
    if links.n_groups < n_clusters:
        raise inconsistent(
            f"n_clusters={n_clusters}, but only {links.n_groups} groups exist after these",
            [(i, j, True) for i, j in pairs.must_link.tolist()],
        )

    def is_open(found: Colouring) -> bool:
        return bool(broken(found.labels, links.apart).any()) and not len(found.clash)

    found = colour_anyhow(links.n_groups, n_clusters, links.apart, is_patient=False)
    is_hard = is_open(found)
    if is_hard and data is not None:
        found = colour(_costs(data, links, n_clusters), links.apart)
    if is_open(found):
        found = colour_anyhow(links.n_groups, n_clusters, links.apart)
    try:
        labels = checked(found, links.apart, n_clusters)
    except InconsistentConstraints as clash:
        problem = f"These constraints are impossible with n_clusters={n_clusters}"
        raise inconsistent(problem, _behind(clash, links, pairs)) from None
    return Feasible(links, labels if is_hard else None)


def _costs(data: Any, links: Links, k: int) -> np.ndarray:
    """(groups, k) the summed squared distances to the centres of plain k-means."""
    from sklearn.cluster import KMeans

    with warnings.catch_warnings(action="ignore"):  # Of identical rows, which guide no worse.
        squares = KMeans(k, n_init=10, random_state=0).fit_transform(data) ** 2
    costs = np.zeros((links.n_groups, k))
    np.add.at(costs, links.group_of, squares)
    return costs


def _behind(
    clash: InconsistentConstraints, links: Links, pairs: Pairs
) -> list[tuple[int, int, bool]]:
    """The user's own pairs behind a clash between groups."""
    wanted = {(a, b) for a, b, _ in clash.pairs}
    groups = list({group for pair in wanted for group in pair})
    witnesses: dict[tuple[int, ...], list[int]] = {}
    for pair in pairs.cannot_link[np.isin(links.group_of[pairs.cannot_link], groups).all(axis=1)]:
        witnesses.setdefault(tuple(sorted(links.group_of[pair].tolist())), pair.tolist())
    apart = [pair for ends, pair in witnesses.items() if ends in wanted]
    inside = pairs.must_link[np.isin(links.group_of[pairs.must_link[:, 0]], groups)].tolist()
    known = Constraints(len(links.group_of), answers=[Answer(i, j, True) for i, j in inside])
    first: dict[int, int] = {}
    chains = [
        known.explain(first.setdefault(known.group_of(item), item), item)
        for pair in apart
        for item in pair
    ]
    joined = dict.fromkeys((answer.i, answer.j, True) for chain in chains for answer in chain)
    return [*joined, *((i, j, False) for i, j in apart)]
