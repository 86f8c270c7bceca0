"""From pieces to clusters: those that answers have joined, and those that probably are one."""

from collections import Counter

import numpy as np

from ccjax.base.caching import cached
from ccjax.models.default import merging
from ccjax.models.default.calibration import merge_shift
from ccjax.models.default.evidence import Evidence
from ccjax.models.default.fit import Fit
from ccjax.models.default.space import indicator

_MOST_UNSURE = 3
_TIGHT = 0.85
# Priors on the share of "same" among pairs within a piece, and among those across two.
_WITHIN_PRIOR, _ACROSS_PRIOR = (4, 5), (0.5, 10)
_MOST_PURE = 0.9


class Clusters:
    """The pieces under the answers. A node is a must-link group that holds some prototypes.

    Attributes:
      prototypes: (p,) an item for each piece.
      nodes: (v,) the group of each node.
      node_of: (p,) each piece's node.
      merges: those between nodes that no answer has confirmed.
      shift: what is added to the logits of merges.
      of_node: (v,) each node's cluster.
      leaders: (g,) the node that leads each cluster.
      summary: of the clusters.
      chances: (g, g) the probability that two clusters are one class.
    """

    def __init__(self, fit: Fit, evidence: Evidence) -> None:
        self.prototypes = _prototypes(fit, evidence)
        groups = [evidence.group(item) for item in self.prototypes.tolist()]
        self.nodes, self.node_of = np.unique(groups, return_inverse=True)
        told = evidence.is_volunteered
        summary = fit.summary._replace(
            said=block_evidence(fit, evidence.pairs[told], evidence.same[told])
        ).merged(self.node_of)
        places = evidence.places(self.nodes)
        said, barred = (
            evidence.between(values, places, places, summary.said.shape)
            for values in (evidence.said, evidence.is_bar)
        )
        summary = summary._replace(said=summary.said + said, barred=barred)
        self.shift = merge_shift(evidence) if fit.settings.calibrates else 0.0
        rank = evidence.sizes[self.nodes] + summary.size / len(fit.space)
        self.merges = merging.fuse(summary, rank, self.shift, evidence.log.n_clusters)
        leaders = merging.leaders(self.merges, len(self.nodes))
        self.leaders, self.of_node = np.unique(leaders, return_inverse=True)
        self.summary = summary.merged(self.of_node)
        self.chances = merging.chances(self.summary, self.shift, evidence.log.n_clusters)

    def __len__(self) -> int:
        return len(self.leaders)

    @cached
    def of_piece(self) -> np.ndarray:
        return self.of_node[self.node_of]

    @cached
    def attachment(self) -> np.ndarray:
        """(v,) the probability of the merge that took each node into its cluster."""
        attachment = np.ones(len(self.nodes))
        attachment[[merge.gone for merge in self.merges]] = [m.chance for m in self.merges]
        return attachment


def _prototypes(fit: Fit, evidence: Evidence) -> np.ndarray:
    """(p,) the fit's prototypes, or better ones where the person has ruled them out."""
    space, prototypes = fit.space, fit.pieces.prototypes.copy()
    piece_of = fit.pieces.of_landmark

    def nearest(piece: int, items: np.ndarray) -> int:
        likeness = space.likeness(space.rows([prototypes[piece]])[0])[space.rows(items)]
        return int(items[likeness.argmax()]) if len(items) else int(prototypes[piece])

    # A guess gives way to an item of the piece's most common known label, or else to one that
    # stood for its cluster in a correction.
    labelled, moved = evidence.log.labelled_items, _moved(fit, evidence)
    covers = [item for item in evidence.covers if item not in moved]
    # A tight piece follows an item that was moved, unless another of it was said to stay.
    for item, row in zip(sorted(moved), space.row_of[sorted(moved)], strict=True):
        is_fellow = piece_of == piece_of[row]
        is_tight = row >= 0 and space.likeness(row)[is_fellow].mean() > _TIGHT
        if is_tight and not is_fellow[space.rows(covers)].any():
            moved.remove(item)
            covers.append(item)
    successors = np.array(
        [*labelled.known[space.row_of[labelled.known] >= 0].tolist(), *covers], int
    )
    homes = np.where(space.row_of[successors] >= 0, piece_of[space.row_of[successors]], -1)

    def succeeded(names: np.ndarray, pieces: np.ndarray) -> np.ndarray:
        for piece in pieces.tolist():
            (name, _), *_ = Counter(names[homes == piece].tolist()).most_common(1)
            prototypes[piece] = nearest(piece, successors[(homes == piece) & (names == name)])
        return prototypes

    if len(successors):
        is_open = np.isin(prototypes, labelled.known) | ~evidence.is_compared[prototypes]
        pieces = np.intersect1d(homes, np.flatnonzero(is_open))
        # Items of one name are in one group, whose first member stands for it.
        firsts = np.array([members[0] for members in evidence.members])
        names = np.where(
            np.isin(successors, labelled.named), firsts[evidence.groups(successors)], -1
        )
        key = "prototypes", *(array.tobytes() for array in (successors, names, pieces))
        prototypes = fit.recent.get(key, lambda: succeeded(names, pieces)).copy()

    unfit = {*evidence.log.junk, *moved}
    unfit |= {
        i for i, n in evidence.unsure.items() if n >= _MOST_UNSURE and not evidence.support[i]
    }
    for piece in np.flatnonzero(np.isin(prototypes, [*unfit])).tolist():
        others = [item for item in successors[homes == piece].tolist() if item not in unfit]
        members = np.array(others) if others else space.landmarks[piece_of == piece]
        prototypes[piece] = nearest(piece, np.setdiff1d(members, [*unfit]))
    return prototypes


def _moved(fit: Fit, evidence: Evidence) -> set[int]:
    """The items that corrections took out of their pieces, which must not take those along."""
    table, pieces = evidence.table, fit.pieces.of_landmark
    is_new = np.arange(len(table.pairs)) >= fit.n_seen
    table = table.where(is_new & (table.origins == "move") & table.certain)
    first, second = table.pairs.T
    is_parted = ~table.same & (pieces[fit.space.rows(first)] == pieces[fit.space.rows(second)])
    return {*second[table.same].tolist(), *first[is_parted].tolist()}


def block_evidence(fit: Fit, pairs: np.ndarray, same: np.ndarray) -> np.ndarray:
    """(p, p) what pairs that were told unasked add to the log-odds that two pieces are one class.

    As in a stochastic block model, two such pieces should get "same" as often as one piece does.
    """
    count = len(fit.pieces.prototypes)
    if not len(pairs):
        return np.zeros((count, count), np.float32)
    ends = fit.pieces.of_landmark[fit.space.rows(pairs.ravel())].reshape(-1, 2)
    is_within = ends[:, 0] == ends[:, 1]
    within, across = (
        (same[part].sum() + prior[0]) / (part.sum() + prior[1])
        for part, prior in ((is_within, _WITHIN_PRIOR), (~is_within, _ACROSS_PRIOR))
    )
    within = max(min(within, _MOST_PURE), across)
    weights = np.log(np.where(same, within / across, (1 - within) / (1 - across)))
    # Many pairs that share one item are no sample of its piece.
    _, index, degrees = np.unique(pairs, return_inverse=True, return_counts=True)
    weights *= np.minimum(2 * np.median(degrees) / degrees[index].reshape(-1, 2).max(axis=1), 1)
    said = (indicator(ends[:, 0], count) * weights @ indicator(ends[:, 1], count).T).toarray()
    return (said + said.T).astype(np.float32)
