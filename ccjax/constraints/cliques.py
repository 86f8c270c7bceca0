"""Sets of groups that all differ from each other."""

from collections.abc import Collection, Iterator, Mapping

# Finding cliques is NP-hard. Giving up only loses a deduction, which a question can replace.
_MOST_STEPS = 2000


def cliques_through(
    neighbours: Mapping[int, Collection[int]], a: int, b: int, size: int
) -> Iterator[list[int]]:
    """Yields cliques of `size` vertices that contain the edge (a, b), with bounded effort."""
    fewer, more = sorted((neighbours[a], neighbours[b]), key=len)
    if len(fewer) < size - 1:
        return
    common = [v for v in fewer if v in more and len(neighbours[v]) >= size - 1]
    stack = [([a, b], common)]
    for _ in range(_MOST_STEPS):
        if not stack:
            return
        clique, candidates = stack.pop()
        if len(clique) == size:
            yield clique
        elif len(clique) + len(candidates) >= size:
            first, *rest = candidates
            stack.append((clique, rest))
            stack.append(([*clique, first], [v for v in rest if v in neighbours[first]]))
