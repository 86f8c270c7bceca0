"""A small model: each item goes to the nearest mean, and each refit moves the means once."""

import dataclasses

import numpy as np
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics import pairwise_distances_argmin

from ccjax.models.base import Fit, Model


@dataclasses.dataclass(frozen=True)
class NearestMean(Model):
    def fit(self, problem, state):
        if state.fit is None:
            means, _ = kmeans_plusplus(
                problem.points, problem.n_clusters, random_state=problem.seed
            )
        else:
            means = [problem.points[state.labels == c].mean(axis=0) for c in state.labels_in_use]
        return Fit({"means": np.array(means)})

    def cluster(self, state):
        return pairwise_distances_argmin(state.points, state.fit.parameters["means"])
