"""The thesis's protocol: the loop, with true labels answering, scored after every cycle."""

import dataclasses
from collections.abc import Callable

import numpy as np
from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder
from sklearn.datasets import make_blobs
from sklearn.metrics.cluster import contingency_matrix

import ccjax
import ccjax.config
from ccjax import data, methods, metrics
from ccjax.bench.oracle import Oracle
from ccjax.cluster.kmedoids import kmedoids
from ccjax.constraints import contract
from ccjax.learn import FineTuner
from ccjax.state import Clusterer, Clustering, State
from experiments.runner import Run, as_run


def base_config(quick: bool) -> ConfigDict:
    """Settings of the data and the learning, which default to the thesis's way of training."""
    config = ConfigDict()
    config.quick = quick
    config.source = placeholder(str)
    config.n_classes = 10  # The first by name, which of UCF-101 are the thesis's.
    config.n_frames = 2
    config.encoder = ConfigDict({"name": "resnet18", "image_size": 96, "motion": False})
    config.learn = learn = ConfigDict()
    learn.depth = "last"  # Given features, a head learns instead.
    learn.loss = "triplet"
    learn.steps, learn.batch_size = (2, 8) if quick else (20, 32)
    learn.learning_rate, learn.margin = 5e-4, 0.5
    # The thesis trains on the answered items alone, and keeps whatever comes of it.
    learn.belief_share = learn.frozen_share = learn.held_out_share = learn.early_share = 0.0
    return config


def load(source: str | None, quick: bool, **options: object) -> data.Collection:
    """The labelled data at `source`. A quick run without any gets three overlapping blobs."""
    if source is None and quick:
        features, classes = make_blobs(90, 12, centers=3, cluster_std=7, random_state=0)
        return dataclasses.replace(data.load(features), classes=classes)
    if source is None:
        raise ccjax.InputError("Say where the data is, with --config.source=PATH.")
    collection = data.load(source, **options)
    if collection.classes is None:
        raise ccjax.InputError(f"{source} has no true labels to answer from.")
    return collection


def first_classes(collection: data.Collection, count: int) -> data.Collection:
    """The items of the `count` classes that come first by name."""
    rows = np.flatnonzero(np.unique(collection.classes, return_inverse=True)[1] < count)
    if len(rows) == len(collection):
        return collection
    content = "features" if collection.frames is None else "frames"
    return data.Collection(
        [collection.ids[row] for row in rows],
        [collection.fingerprints[row] for row in rows],
        classes=collection.classes[rows],
        kind="array" if collection.frames is None else "media",
        **{content: getattr(collection, content)[rows]},
    )


def collection_of(config: ConfigDict) -> data.Collection:
    """The data that a `base_config` names."""
    options = {"image_size": config.encoder.image_size, "n_frames": config.n_frames}
    return first_classes(load(config.source, config.quick, **options), config.n_classes)


def scores(classes: np.ndarray, loop: ccjax.ActiveClusterer) -> dict[str, float]:
    """The usual measures, and three that tell where their gains come from."""
    labels, constraints = loop.labels(), loop.state.constraints
    return metrics.score(classes, labels)._asdict() | {
        "classes_found": len(set(contingency_matrix(classes, labels).argmax(axis=0))),
        "items_shown": sum(map(len, constraints.groups.values())),
        "answers_no": sum(answer.same is False for answer in loop.answers),
    }


def started(clusterer: str, classes: np.ndarray) -> Clusterer:
    """A k-medoids whose first medoids are each class's first item."""
    later = methods.find(clusterer, methods.CLUSTERERS, "clusterer")
    start = np.unique(classes, return_index=True)[1]

    def cluster(state: State) -> Clustering:
        if state.previous is not None:
            return later(state)
        links = contract(len(classes))
        fit = kmedoids(state.points, links, len(start), state.rng, start=start, swaps=False)
        return Clustering(fit.labels, fit.medoids)

    return cluster


class Expert:
    """Answers about pairs from the true classes, wrongly with probability `error_rate`."""

    def __init__(self, classes: np.ndarray, seed: int, error_rate: float = 0):
        self._oracle = Oracle(np.unique(classes, return_inverse=True)[1], error_rate, seed)

    def answer(self, loop: ccjax.ActiveClusterer, i: int, j: int) -> None:
        loop.tell(i, j, self._oracle(i, j))


@dataclasses.dataclass(frozen=True)
class Trial:
    """One condition. Calling it with a seed gives the scores at each of `checkpoints`.

    Attributes:
      learns: whether the features learn as `config.learn` says.
      start_from_classes: whether k-medoids starts from a random item of each true class, which
        no user could give it.
      measure: further measures of the loop, taken at each checkpoint.
    """

    collection: data.Collection
    config: ConfigDict
    checkpoints: range | tuple[int, ...]
    selector: str = "nearest_furthest"
    clusterer: str | Clusterer = "kmedoids_alternate"
    cycle: int | None = 20
    learns: bool = False
    start_from_classes: bool = False
    expert: Callable[..., Expert] = Expert
    measure: Callable[[ccjax.ActiveClusterer], dict[str, float]] = lambda loop: {}

    def default_method(self) -> "Trial":
        return dataclasses.replace(self, selector="default", clusterer="default", cycle=None)

    def __call__(self, seed: int) -> Run:
        # Files come sorted by class, and their order must not reach a method.
        order = np.random.default_rng(seed).permutation(len(self.collection))
        classes = np.asarray(self.collection.classes)[order]
        tuner = FineTuner(self.collection, self._settings(seed), order)
        before = tuner.features()
        loop = ccjax.ActiveClusterer(
            before,
            len(np.unique(classes)),
            seed,
            selector=self.selector,
            clusterer=started(self.clusterer, classes)
            if self.start_from_classes
            else self.clusterer,
            learner=tuner if self.learns else None,
            cycle=self.cycle,
        )
        expert, rows, n_asked = self.expert(classes, seed), [], 0
        for checkpoint in self.checkpoints:
            while n_asked < checkpoint and (pair := loop.ask()):
                expert.answer(loop, *pair)
                n_asked += 1
            measures = scores(classes, loop) | self.measure(loop)
            rows.append({"questions": checkpoint, "asked": n_asked, **measures})
        if self.learns and seed == 0:
            return as_run(rows, classes=classes, before=before, after=loop.state.features)
        return as_run(rows)

    def _settings(self, seed: int) -> ConfigDict:
        settings = ccjax.config.get_config()
        settings.seed = seed
        if "learn" in self.config:
            settings.update(
                encoder=self.config.encoder.to_dict(), learn=self.config.learn.to_dict()
            )
        if not self.learns:
            settings.learn.depth = "off"
        return settings
