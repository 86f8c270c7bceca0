"""Figures 8 to 12 of Voiron et al.: COSC and the siamese network, with and without propagation.

    python -m experiments.propagation --config.source=sonar.csv --workdir DIR

The data must have two classes, or `first_class` must name the classes that form the first of two.
The settings are Sonar's; `python -m experiments.genres` has those for GTZAN.
"""

import dataclasses
import functools
import itertools
import warnings

import numpy as np
from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import ccjax
from ccjax.constraints import Answer, Constraints, Links, contract
from ccjax.constraints.colouring import merge_sides
from ccjax.estimators.base import BrokenConstraintsWarning
from ccjax.learn.siamese import BATCH_SIZE, Siamese, new_pairs
from experiments import cycles, runner

Pairs = tuple[np.ndarray, np.ndarray]


def get_config(quick: bool) -> ConfigDict:
    config = ConfigDict()
    config.quick = quick
    config.source = placeholder(str)
    config.first_class = "0" if quick else ""  # Comma-separated.
    config.n_seeds = 1 if quick else 10
    # Where the curves are measured: without propagation, and with it.
    config.pairs = (0, 60) if quick else (0, 50, 100, 200, 300, 400, 500, 600, 700, 800, 1200, 2000)
    config.questions = (0, 89) if quick else (0, 40, 80, 100, 120, 140, 170, 207)
    config.n_batches = (2, 3) if quick else (20,)  # The paper's a.
    config.stride = 10 if quick else 1  # With propagation, questions between chances to train.
    config.n_epochs = 2 if quick else 20
    return config


def draw(classes: np.ndarray, count: int, propagate: bool, rng: np.random.Generator) -> Pairs:
    """Distinct random pairs (count, 2) and their answers; with propagation, only open ones."""
    pairs = rng.permutation(np.transpose(np.triu_indices(len(classes), 1)))
    if propagate:
        known = Constraints(len(classes), 2)
        for i, j in pairs.tolist():
            if len(known.answers) == min(count, len(classes) - 1):
                break
            if known.relation(i, j) is None:
                known.add(Answer(i, j, bool(classes[i] == classes[j])))
        pairs = np.array([answer[:2] for answer in known.answers])
    return pairs[:count], classes[pairs[:count, 0]] == classes[pairs[:count, 1]]


def n_known(links: Links) -> int:
    """How many pairs of items the links settle."""
    sizes = np.bincount(links.group_of)
    return int(sizes @ (sizes - 1) // 2 + sizes[links.apart].prod(axis=1).sum())


@dataclasses.dataclass(frozen=True)
class Protocol:
    """One of the paper's two test benches, with a method for each of its curves."""

    features: np.ndarray
    classes: np.ndarray
    checkpoints: tuple[int, ...]
    propagate: bool

    def cosc(self, constraints: str, seed: int) -> runner.Run:
        features, classes, (pairs, same) = self._start(seed)
        model = ccjax.COSC(2, constraints=constraints, propagate=self.propagate, random_state=seed)
        rows = []
        for count in self.checkpoints:
            asked, yes = pairs[:count], same[:count]
            model.fit(features, must_link=asked[yes], cannot_link=asked[~yes])
            ari = adjusted_rand_score(classes, model.labels_)
            rows.append(
                {
                    "questions": count,
                    "ari": ari,
                    "exact": ari == 1,
                    "broken": len(model.broken_constraints_),
                    "known": n_known(self._implied(asked, yes)) if self.propagate else len(asked),
                }
            )
        return runner.as_run(rows)

    def siamese(self, n_batches: int, n_epochs: int, stride: int, seed: int) -> runner.Run:
        features, classes, (pairs, same) = self._start(seed)
        network = Siamese(features, seed, n_batches, n_epochs)
        rng, round_size = np.random.default_rng(seed), n_batches * BATCH_SIZE
        rows, taught, n_taught = [], contract(len(features)), 0
        for last, count in itertools.pairwise((0, *self.checkpoints)):
            if self.propagate:
                for now in (*range(last + stride, count, stride), count):
                    links = self._implied(pairs[:now], same[:now])
                    taught = links if network.train(*new_pairs(links, taught, rng)) else taught
            else:
                asked, yes = pairs[:count], same[:count]
                while network.train(asked[n_taught:][:round_size], yes[n_taught:][:round_size]):
                    n_taught += round_size
            labels = KMeans(2, n_init=10, random_state=seed).fit_predict(network.embedding())
            rows.append(
                {
                    "questions": count,
                    "ari": adjusted_rand_score(classes, labels),
                    "rounds": len(network.outcomes),
                    "skipped": network.outcomes.count("overfitted"),
                }
            )
        return runner.as_run(rows, classes=classes, embedding=network.embedding())

    def _implied(self, pairs: np.ndarray, same: np.ndarray) -> Links:
        return merge_sides(contract(len(self.classes), pairs[same], pairs[~same]))

    def _start(self, seed: int) -> tuple[np.ndarray, np.ndarray, Pairs]:
        rng = np.random.default_rng(seed)
        order = rng.permutation(len(self.classes))
        classes = self.classes[order]
        return (
            self.features[order],
            classes,
            draw(classes, self.checkpoints[-1], self.propagate, rng),
        )


def experiment(config: ConfigDict, bench: runner.Bench) -> None:
    warnings.simplefilter("ignore", BrokenConstraintsWarning)  # They are counted instead.
    collection = cycles.load(config.source, config.quick)
    classes = np.asarray(collection.classes).astype(str)
    if config.first_class:
        classes = np.isin(classes, config.first_class.split(","))
    if len(np.unique(classes)) != 2 or collection.features is None:
        raise ccjax.InputError("This needs features of two classes. See --config.first_class.")

    figure, axes = runner.panels(1, 3)
    benches = {"": config.pairs, ", propagated": config.questions}
    for suffix, checkpoints in benches.items():
        protocol = Protocol(collection.features, classes, checkpoints, propagate=bool(suffix))
        for place in ("objective", "adjacency"):
            bench.run(f"COSC in {place}{suffix}", functools.partial(protocol.cosc, place))
        # The paper varies a only with propagation.
        for a in config.n_batches if suffix else config.n_batches[:1]:
            trial = functools.partial(protocol.siamese, a, config.n_epochs, config.stride)
            bench.run(f"siamese, a={a}{suffix}", trial)
    two_classes = dataclasses.replace(collection, classes=classes)
    default = cycles.Trial(two_classes, config, config.questions).default_method()
    bench.run("default method", default)

    for panel, title in zip(axes, ("Without propagation", "With propagation"), strict=False):
        wanted = [n for n in bench.results if ("propagated" in n) == (title == "With propagation")]
        bench.plot(panel, title, dict.fromkeys([*wanted, "default method"]), "ari")
    siamese = f"siamese, a={config.n_batches[0]}, propagated"
    bench.scatter(axes[2], "The siamese network's last embedding", siamese, "embedding")
    bench.finish(figure)


if __name__ == "__main__":
    runner.main(get_config, experiment)
