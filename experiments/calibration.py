"""How often items are in the right cluster at each confidence, and the weights that fit best."""

import functools

import numpy as np
from ml_collections import ConfigDict
from scipy import optimize, special
from sklearn.calibration import calibration_curve

from ccjax.models.default import confidence, link, merging, posterior
from ccjax.models.default.regression import FLOOR
from experiments import labelled, runner

COUNTS = np.array([0, 10, 25, 50, 100, 200, 400])
_PER_PAUSE = 200
_LIKELIEST = 12


def get_config(quick: bool) -> ConfigDict:
    config = labelled.base_config(quick, n_seeds=1)
    config.known_count = False
    return config


def merge_samples(beliefs: posterior.Posterior, classes: np.ndarray) -> np.ndarray:
    """The likeliest pairs of clusters: their signs, the run's shift, and whether they are one."""
    clusters = beliefs.clusters
    kinds = _kinds(beliefs, classes)
    a, b = np.nonzero(np.triu(clusters.summary.barred == 0, 1))
    a, b = (end[np.argsort(-clusters.chances[a, b])[:_PER_PAUSE]] for end in (a, b))
    signs = np.broadcast_arrays(*merging.signs(clusters.summary))
    is_one = (kinds[a] == kinds[b]) & (kinds[a] >= 0)
    return np.c_[np.stack(signs, axis=2)[a, b], np.full(len(a), clusters.shift), is_one]


def item_samples(beliefs: posterior.Posterior, classes: np.ndarray) -> np.ndarray:
    """(s, 1 + c, f + 2) for some unasked landmarks, a new kind and their likeliest clusters.

    The last axis has the signs, whether the cluster exists, and whether it is the item's.
    """
    space, regressed, spread = beliefs.space, beliefs.regressed, beliefs.fit.spread
    signs, padding = (
        link.signs(beliefs, regressed.anchors),
        np.zeros((len(beliefs.heads), len(space))),
    )
    rows = np.flatnonzero(beliefs.evidence.groups(space.landmarks) < 0)[:_PER_PAUSE, None]
    best = np.argsort(-regressed.chances[rows[:, 0], 1:], axis=1)[:, :_LIKELIEST]
    closeness = np.r_[link.closeness(beliefs), padding][best, rows]
    scores = np.log(np.maximum(np.asarray(regressed.result.scores)[rows, 1 + best], 0) + FLOOR)
    kinds, truth = _kinds(beliefs, classes), classes[space.landmarks[rows]]
    old = (
        signs.many * scores,
        *(closeness * factor for factor in signs.factors),
        signs.crowding[best],
    )
    samples = np.zeros((len(rows), 1 + _LIKELIEST, len(link.WEIGHTS) + 2))
    filled = samples[:, 1 : 1 + best.shape[1]]
    filled[..., : len(old)], filled[..., -2] = np.stack(old, axis=2), 1
    filled[..., -1] = (kinds[best] == truth) & (truth >= 0)
    new = np.broadcast_arrays(*signs.novelty, spread.clumping[rows], spread.remoteness[rows], 1)
    samples[:, 0, len(old) : -1] = np.hstack(new)
    samples[:, 0, -1] = ~np.isin(truth[:, 0], kinds[kinds >= 0])
    return samples[samples[..., -1].any(axis=1)]


def _kinds(beliefs: posterior.Posterior, classes: np.ndarray) -> np.ndarray:
    return classes[[beliefs.evidence.members[group][0] for group in beliefs.heads]]


def trial(data: labelled.Labelled, config: ConfigDict, seed: int) -> runner.Run:
    rows, merges, items, doubts = [], [], [], []
    for loop, classes in labelled.pauses(data, config, seed, COUNTS):
        beliefs, scores = loop.state.beliefs, labelled.scores(classes, loop.labels())
        rows.append(
            {"ari": scores["ari"], "excess": loop.estimated_accuracy() - scores["accuracy"]}
        )
        is_right = labelled.is_right(classes, loop.labels())[beliefs.sketch.items]
        unasked = np.flatnonzero(~beliefs.sketch.is_answered)[:_PER_PAUSE]
        doubts.append(np.c_[confidence.signs(beliefs), is_right][unasked])
        merges.append(merge_samples(beliefs, classes))
        items.append(item_samples(beliefs, classes))
    samples = {"merges": merges, "items": items, "doubts": doubts}
    return runner.as_run(
        rows, questions=COUNTS, **{k: np.concatenate(v) for k, v in samples.items()}
    )


def fit(
    signs: np.ndarray, offsets: np.ndarray, is_true: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """The best weights for a choice among c options with (s, c, f) signs. Several may be true."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        chances = special.softmax(signs @ weights + offsets, axis=1)
        hit = (chances * is_true).sum(axis=1, keepdims=True) + 1e-12
        gradient = np.einsum("sc,scf->f", chances - chances * is_true / hit, signs)
        return -np.log(hit).sum() + ((weights - start) ** 2).sum() / 2, gradient + weights - start

    return optimize.minimize(loss, start.astype(float), jac=True).x


def fit_binary(signs: np.ndarray, offsets: np.ndarray, truth: np.ndarray, start: np.ndarray):
    options = (np.stack([0 * array, array], axis=1) for array in (signs, offsets))
    return fit(*options, np.c_[1 - truth, truth], start)


def experiment(config: ConfigDict, bench: runner.Bench) -> None:
    for name, data in labelled.load_sets(config).items():
        bench.run(name, functools.partial(trial, data, config))
    runs = [run for runs in bench.results.values() for run in runs]
    merges, items, doubts = (
        np.concatenate([run[key] for run in runs]) for key in ("merges", "items", "doubts")
    )
    signs, right = doubts[:, :-1], doubts[:, -1]
    fitted = {
        merging: fit_binary(merges[:, :-2], merges[:, -2], merges[:, -1], merging.WEIGHTS),
        link: fit(items[..., :-2], 50 * (items[..., -2] - 1), items[..., -1], link.WEIGHTS),
        confidence: fit_binary(signs, 0 * right, right, confidence.WEIGHTS),
    }
    for module, weights in fitted.items():
        print(module.__name__, "\nWeights in use:", module.WEIGHTS)
        print("Weights fitted:", weights.round(2))
    share, stated = calibration_curve(right, special.expit(signs @ confidence.WEIGHTS), n_bins=5)
    excess = np.array([run["excess"] for run in runs])
    print("Confidence:", stated.round(2), "\nRight:     ", share.round(2))
    print("Error of the estimate at", COUNTS, np.abs(excess).mean(axis=0).round(3))
    print("Most by which it was too high", excess.max(axis=0).round(3))
    figure, (axes,) = runner.panels(1, 1)
    axes.plot([0, 1], [0, 1], "grey", stated, share, "o-")
    axes.set(xlabel="confidence", ylabel="share in the right cluster")
    bench.finish(figure)


if __name__ == "__main__":
    runner.main(get_config, experiment)
