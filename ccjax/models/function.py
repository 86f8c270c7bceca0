"""A function from a state to labels, as a model."""

import dataclasses

import numpy as np

from ccjax.models.base import Fit, Model
from ccjax.state import Clusterer, Clustering, Problem, State


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class FunctionModel(Model):
    """Its fit is the clustering at the refit, which the function finds as `state.previous`."""

    cluster_fn: Clusterer

    def __repr__(self) -> str:
        return getattr(self.cluster_fn, "__qualname__", type(self.cluster_fn).__qualname__)

    def fit(self, problem: Problem, state: State) -> Fit:
        # The function sees the new features, and the last refit's clustering as the previous one.
        per_fit = {} if state.fit is None else {"refitted": state.refitted}
        labels, medoids = dataclasses.replace(state, problem=problem, per_fit=per_fit).clustering
        parameters = {"labels": labels, "through": np.array(state.log.steps[-1].number)}
        return Fit(parameters if medoids is None else parameters | {"medoids": np.asarray(medoids)})

    def cluster(self, state: State) -> Clustering:
        fitted = state.fit.parameters if state.fit else {}
        if fitted.get("through") == state.log.steps[-1].number:
            return Clustering(fitted["labels"], fitted.get("medoids"))
        result = self.cluster_fn(state)
        labels, medoids = result if isinstance(result, Clustering) else (np.asarray(result), None)
        # To a function, a negative number is a cluster like any other.
        is_signed = np.asarray(labels).dtype.kind == "i"
        return Clustering(labels - np.min(labels, initial=0) if is_signed else labels, medoids)
