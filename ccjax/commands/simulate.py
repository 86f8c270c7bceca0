"""The config run: the loop, with the data's true labels answering in place of a person."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from ccjax import config as configs
from ccjax import data, methods, metrics, report
from ccjax.base import progress
from ccjax.base.errors import InputError
from ccjax.commands import default_workdir
from ccjax.learn import FineTuner
from ccjax.loop.active import ActiveClusterer
from ccjax.results import write_labels

_WEIGHTS = "weights.safetensors"


class Simulation(NamedTuple):
    """What a simulated run ends with. Arrays are in the collection's order.

    Attributes:
      labels: (n,) clusters.
      confidence: (n,) how sure each is.
      curve: Scores by number of questions: at every 10 up to 100, every 50, and the end.
      before: (n, d) the features at the start.
      after: (n, e) the features that the clusterer ends with, or None if they are the same.
      answered: (n,) whether an item was ever in a question.
      tuner: The learned weights and the history of their training.
    """

    labels: np.ndarray
    confidence: np.ndarray
    curve: dict[int, metrics.Scores]
    before: np.ndarray
    after: np.ndarray | None
    answered: np.ndarray
    tuner: FineTuner


def simulate(collection: data.Collection, config: ConfigDict) -> Simulation:
    """Asks up to `config.budget` questions, and answers them from `collection.classes`.

    An item without a class gets "unsure" and is left out of the scores. The loop sees the items
    shuffled by the seed, since files often come sorted by class.
    """
    known = metrics.has_class(collection.classes, len(collection))
    if collection.classes is None or not known.any():
        raise InputError(
            "A config run answers from true labels, and this data has none. Name a table's with"
            " --label_column, put media in a folder per class, or add an array y to a .npz."
            " To answer yourself, use ccjax label."
        )
    order = np.random.default_rng(config.seed).permutation(len(collection))
    classes, known = collection.classes[order], known[order]

    method = configs.method_of(config)
    # A mistyped name should fail now, and not after minutes of embedding.
    selector = methods.find(method.selector, methods.SELECTORS, "selector")
    cluster_fn = methods.find(method.clusterer, methods.CLUSTERERS, "clusterer")
    tuner = FineTuner(collection, config, order)
    before = tuner.features()
    clusterer = ActiveClusterer(
        before,
        config.n_clusters,
        config.seed,
        selector=selector,
        clusterer=cluster_fn,
        learner=method.learner or tuner,
        cycle=method.cycle,
    )
    unlearned = clusterer.state.features
    curve = {}
    answered = np.zeros(len(order), bool)
    for count in progress.bar("Asking", range(config.budget + 1), unit="question"):
        pair = clusterer.ask() if count < config.budget else None
        if pair is None or count % (10 if count < 100 else 50) == 0:
            curve[count] = metrics.score(classes[known], clusterer.labels()[known])
        if pair is None:
            break
        i, j = pair
        answered[[i, j]] = True
        clusterer.tell(i, j, bool(classes[i] == classes[j]) if known[i] and known[j] else None)

    back = np.argsort(order)
    # Only the default clusterer works under the loop's own linear metric.
    after = clusterer.embedding() if method.clusterer == "default" else clusterer.state.features
    return Simulation(
        clusterer.labels()[back],
        clusterer.confidence()[back],
        curve,
        before[back],
        None if after is unlearned else after[back],
        answered[back],
        tuner,
    )


def run(config: ConfigDict, workdir: Path | None) -> None:
    """Simulates, and leaves the labels, scores, report and any learned weights in `workdir`."""
    settings = configs.data_settings(config)
    workdir = workdir or default_workdir(config.data.source)
    collection = data.load(**settings)
    workdir.mkdir(parents=True, exist_ok=True)  # If this fails, it should do so before the work.
    result = simulate(collection, config)

    write_labels(workdir / "labels.csv", collection.ids, result.labels, result.confidence, {})
    data.write_csv(
        workdir / "metrics.csv",
        ["questions", "ari", "purity", "nmi"],
        (
            [count, *(f"{value:.4f}" for value in scores[:3])]
            for count, scores in result.curve.items()
        ),
    )
    n_questions, scores = max(result.curve.items())
    kept = sum(refit.outcome == "kept" for refit in result.tuner.history)
    facts = {"Questions": n_questions, "Method": config.method, "Seed": config.seed}
    if collection.frames is not None:
        facts["Encoder"] = Path(config.encoder.name).name
    if result.tuner.history:
        facts["Learning"] = (
            f"{result.tuner.depth}, {kept} of {len(result.tuner.history)} rounds kept"
        )
    if result.tuner.variables:
        result.tuner.save(workdir / _WEIGHTS)
    else:
        (workdir / _WEIGHTS).unlink(missing_ok=True)  # An earlier run's would pass for this one's.
    report.write(
        workdir / "report.html",
        collection,
        result.labels,
        result.confidence,
        before=result.before,
        after=result.after,
        curve=result.curve,
        title=Path(config.data.source).name,
        facts=facts,
    )
    print(
        f"After {n_questions} questions: ARI {scores.ari:.3f}, purity {scores.purity:.3f},"
        f" NMI {scores.nmi:.3f}. See {workdir / 'report.html'}."
    )
