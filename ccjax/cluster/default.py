"""The default clusterer: each item goes to the class that it most probably belongs to."""

import numpy as np

from ccjax.constraints.repair import honour
from ccjax.models.default.merging import fuse
from ccjax.state import Clustering, State


def most_probable(state: State) -> Clustering:
    """The believed classes, and no more than were asked for if the answers allow that."""
    beliefs, k = state.beliefs, state.n_clusters
    if k and beliefs.n_clusters > k:
        # Clusters kept apart by a few of their members may still merge, if those move out.
        chances = beliefs.merge_chances
        class_of = fuse(chances, np.zeros(chances.shape, bool), beliefs.sizes, k)
        labels = honour(class_of[beliefs.clusters], state.constraints, state.features)
        if len(np.unique(labels)) <= k:
            return Clustering(labels)
    return Clustering(beliefs.labels)
