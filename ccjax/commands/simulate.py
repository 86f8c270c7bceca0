"""The config run: the loop, with the data's true labels answering in place of a person."""

import contextlib
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from ccjax import config as configs
from ccjax import data, metrics, report
from ccjax.base import files, hosts, progress
from ccjax.base.errors import InputError
from ccjax.commands import default_workdir
from ccjax.learn import FineTuner
from ccjax.report.export import write_labels
from ccjax.workdir import Session, settings, store

_WEIGHTS = "weights.safetensors"
_FILES = ("labels.csv", "metrics.csv", "report.html", _WEIGHTS)
_ORACLE = "the true labels"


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


def simulate(
    collection: data.Collection, config: ConfigDict, workdir: Path | None = None
) -> Simulation:
    """Asks up to `config.budget` questions, and answers them from `collection.classes`.

    An item without a class gets "unsure" and is left out of the scores. With a `workdir`, the
    work is saved there as a person's would be, in place of an earlier run's.
    """
    known = metrics.has_class(collection.classes, len(collection))
    if collection.classes is None or not known.any():
        raise InputError(
            "A config run answers from true labels, and this data has none."
            f" {metrics.HOW_TO_LABEL}"
            " To answer yourself, use ccjax label."
        )
    if workdir:
        _clear(workdir)
    classes, curve = collection.classes, {}
    answered = np.zeros(len(collection), bool)
    with Session(collection, workdir, config) as session:
        for count in progress.bar("Asking", range(config.budget + 1), unit="question"):
            pair = hosts.decided(lambda: session.ask() or ()) if count < config.budget else ()
            if not pair or count % (10 if count < 100 else 50) == 0:
                curve[count] = metrics.score(classes[known], session.labels()[known])
            if not pair:
                break
            i, j = map(int, pair)
            answered[[i, j]] = True
            same = bool(classes[i] == classes[j]) if known[i] and known[j] else None
            session.tell_many([(i, j, same)], source=_ORACLE)
        view, tuner = session.overview(), session.tuner
    before, after = view.state.inputs, view.state.settings.model.embed(view.state)
    learned = None if after is before else after[view.rows]
    return Simulation(
        view.labels, view.confidence, curve, before[view.rows], learned, answered, tuner
    )


def run(config: ConfigDict, workdir: Path | None) -> None:
    """Simulates, and leaves the labels, scores, report and any learned weights in `workdir`."""
    collection = settings.read(configs.source_of(config), config)
    workdir = workdir or default_workdir(config.data.source)
    if hosts.place()[0]:  # Every host runs the whole loop, and the first keeps the result.
        simulate(collection, config)
        return
    workdir.mkdir(parents=True, exist_ok=True)  # If this fails, it should do so before the work.
    with files.claiming(workdir, _FILES, config.data.source):
        result = simulate(collection, config, workdir / store.RUN)
        _write(workdir, result, collection, config)


def _clear(folder: Path) -> None:
    """Deletes an earlier run's work, unless anyone else has had a hand in it."""
    if not (folder / store.DATABASE).exists():
        return
    with contextlib.closing(store.Store(folder)) as earlier:
        if any(step.source != _ORACLE for step in earlier.steps()[1:]):
            raise InputError(f"{folder} holds a person's answers. Choose another --workdir.")
    shutil.rmtree(folder / store.HISTORY, ignore_errors=True)
    for name in (store.FEATURES, store.WEIGHTS, store.DATABASE):
        (folder / name).unlink(missing_ok=True)


def _write(
    workdir: Path, result: Simulation, collection: data.Collection, config: ConfigDict
) -> None:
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
    if encoder := result.tuner.source.settings.get("encoder.name"):
        facts["Encoder"] = Path(encoder).name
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
