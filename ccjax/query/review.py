"""The review: all that no answer confirms, a screenful at a time, the most doubtful first."""

import numpy as np

from ccjax.state import State


def next_screen(state: State, most: int) -> tuple[int, np.ndarray] | None:
    """A cluster, or -1 for the items of no kind, and up to `most` of its unconfirmed members.

    The cluster is the one whose screen should hold the most mistakes. None when all have been seen.
    """
    waiting = ~state.confirmed
    # Without this, an item that cannot be judged, or fits nowhere, would come back for ever.
    waiting[[*state.log.labelled]] = False
    items = np.flatnonzero(waiting)
    if not len(items):
        return None
    items = items[np.lexsort((state.confidence[items], state.labels[items]))]
    clusters, starts, cluster_of = np.unique(
        state.labels[items], return_index=True, return_inverse=True
    )
    fits = np.arange(len(items)) - starts[cluster_of] < most
    best = np.bincount(cluster_of, fits * (1.001 - state.confidence[items])).argmax()
    return int(clusters[best]), items[fits & (cluster_of == best)]
