"""The default clusterer: each item goes to the class that it most probably belongs to."""

from ccjax.state import Clustering, State


def most_probable(state: State) -> Clustering:
    return Clustering(state.beliefs.labels)
