"""Placements that may rest on a wrong answer, and how many items follow each."""

import numpy as np
from scipy import sparse, special
from scipy.sparse import csgraph

from ccjax.models.default.evidence import CERTAIN_VOTES
from ccjax.models.default.posterior import Posterior

# The odds for a placement may grow by this factor after the answer that made it, and no more:
# the regression has learned from it since, and so would vouch for any placement.
_HINDSIGHT = 2.0
# The part of a cluster that follows its answered items, as opposed to its prototypes.
_FOLLOWING = 0.3


class Forest:
    """A spanning forest of some links between n nodes. Node n stands above all its roots.

    Attributes:
      parent: (n + 1,).
      depth: (n + 1,) one for a root.
    """

    def __init__(self, links: np.ndarray, ranked: np.ndarray) -> None:
        """Each tree's root is the first of its nodes in `ranked` (n,). `links` is (q, 2)."""
        top = len(ranked)
        tree_of = csgraph.connected_components(_graph(links, top), directed=False)[1]
        roots = ranked[np.unique(tree_of[ranked], return_index=True)[1]]
        links = np.vstack([links, np.column_stack([np.full(len(roots), top), roots])])
        self.parent = csgraph.breadth_first_order(_graph(links, top + 1), top)[1]
        self.parent[top], self.depth = top, np.r_[np.ones(top, int), 0]
        # The ancestors 1, 2, 4, ... steps up, so that a long chain takes few passes.
        self._jumps = [self.parent]
        while ((jump := self._jumps[-1]) < top).any():
            self.depth += self.depth[jump]
            self._jumps.append(jump[jump])

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(n,) the sum of `values` (n,) over the branch that starts at each node."""
        for jump in self._jumps[:-1]:
            values = values + np.bincount(jump[:-1], values, len(jump))[:-1]
        return values

    def along_paths(self, ends: np.ndarray, values: np.ndarray) -> np.ndarray:
        """(n,) for each node's link to its parent, the sum over the paths (q, 2) that use it."""
        a, b = np.where(self.depth[ends[:, 0]] >= self.depth[ends[:, 1]], ends.T, ends.T[::-1])
        gap = self.depth[a] - self.depth[b]
        for power, jump in enumerate(self._jumps):
            a = np.where(gap >> power & 1, jump[a], a)
        for jump in self._jumps[::-1]:
            a, b = np.where(jump[a] != jump[b], [jump[a], jump[b]], [a, b])
        nodes = np.r_[ends.T.ravel(), np.where(a == b, a, self.parent[a])]
        marks = np.bincount(nodes, np.r_[values, values, -2 * values], len(self.parent))
        return self.sums(marks[:-1])

    def branch(self, node: int) -> np.ndarray:
        """The node, and then those below it."""
        is_below = np.arange(len(self.parent)) == node
        for jump in self._jumps:
            is_below |= is_below[jump]
        nodes = np.flatnonzero(is_below)
        return nodes[np.argsort(self.depth[nodes], kind="stable")]


class Suspects:
    """Weighs the answers that attach each branch of a group against where its items lie.

    Attributes:
      items: (s,) all that answers mention. Each starts a branch.
      groups: (s,) their must-link groups.
      doubts: (s,) the probability that a branch does not belong in its group.
      stakes: (s,) how many items follow it.
    """

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, evidence = posterior, posterior.evidence
        self.items, self.groups = posterior.mentioned
        self._node = np.empty(evidence.log.n_items, np.int32)
        self._node[self.items] = np.arange(len(self.items))
        self._ends = self._node[evidence.pairs]
        ranked = np.argsort(-evidence.support[self.items], kind="stable")
        self._forest = Forest(self._ends[evidence.same & evidence.stands], ranked)
        against = self._votes() * special.logit(evidence.error_rate) - self._odds()
        self.doubts, self.stakes = special.expit(against), self._stakes()
        # The best supported item of a group is where the rest belong, by definition.
        self.doubts[ranked[np.unique(self.groups[ranked], return_index=True)[1]]] = 0

    def branch(self, at: int) -> np.ndarray:
        """The items that are in their group together with `items[at]` or not at all."""
        return self.items[self._forest.branch(at)]

    def _votes(self) -> np.ndarray:
        """(s,) the answers that back each link to a parent, less those against it."""
        evidence = self.posterior.evidence
        is_inner = evidence.ends[:, 0] == evidence.ends[:, 1]
        votes = np.where(is_inner & evidence.same, 1, -1)
        votes *= np.where(evidence.certain, CERTAIN_VOTES, 1)
        counts = is_inner | evidence.same
        # A root that joined its group by elimination has the refusal that placed it.
        is_root = self._forest.depth[:-1] == 1
        return self._forest.along_paths(self._ends[counts], votes[counts]) + is_root

    def _odds(self) -> np.ndarray:
        """(s,) the log-odds of each link, from where its item lies."""
        posterior, evidence = self.posterior, self.posterior.evidence
        refused = evidence.stands & ~evidence.same
        logs = np.log1p(-evidence.expected[refused].clip(max=0.999)).repeat(2)
        expected = np.exp(np.bincount(self._ends[refused].ravel(), logs, len(self.items)))
        for child, other in (self._ends.T, self._ends.T[::-1]):
            attaches = evidence.same & (self._forest.parent[child] == other)
            expected[child[attaches]] = evidence.expected[attaches]
        odds = special.logit(expected.clip(1e-3, 0.999))
        # Left out, a prototype is always a stranger, as its piece has no other anchor.
        regressed, clusters = posterior.regressed, posterior.clusters
        is_judged = evidence.places(clusters.nodes)[self.groups] >= 0
        is_judged[self._node[clusters.prototypes]] = False
        slots = np.flatnonzero(is_judged[self._node[regressed.items]])
        nodes = self._node[regressed.items[slots]]
        now = regressed.left_out[slots, 1 + posterior.cluster_of[self.groups[nodes]]]
        hindsight = odds[nodes] + np.log(_HINDSIGHT)
        odds[nodes] = np.minimum(special.logit(now.clip(0.01, 0.999)), hindsight)
        return odds

    def _stakes(self) -> np.ndarray:
        posterior, prototypes = self.posterior, self.posterior.clusters.prototypes
        clusters = posterior.group_chances[:, 1:].argmax(axis=1)[self.groups]
        own = np.maximum(
            _FOLLOWING * posterior.sizes[clusters] / np.bincount(clusters)[clusters], 1
        )
        piece_of = posterior.fit.pieces.of_landmark
        pieces = np.bincount(piece_of + 1, posterior.space.mass, len(prototypes) + 1)
        own[self._node[prototypes]] += pieces[1:]
        stakes = self._forest.sums(own)
        return np.minimum(stakes, np.bincount(self.groups, own)[self.groups] - stakes)


def _graph(links: np.ndarray, count: int) -> sparse.csr_array:
    """Each link both ways round. SciPy is slower to build this from pairs."""
    ends, others = links.T.ravel().astype(np.int64), links.T[::-1].ravel()
    starts = np.bincount(ends + 1, minlength=count + 1).cumsum(dtype=np.int32)
    others = (np.sort(ends << 32 | others) & 0x7FFFFFFF).astype(np.int32)
    return sparse.csr_array((np.ones(len(others)), others, starts), (count, count))
