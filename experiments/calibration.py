"""How often items are in the right cluster at each confidence, and the weights that fit best."""

import functools

import numpy as np
from ml_collections import ConfigDict
from scipy import special
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score

from ccjax.cluster.numbering import renumber
from ccjax.models.default.confidence import WEIGHTS, signs
from experiments import labelled, runner

COUNTS = np.array([0, 25, 50, 100, 200, 400])
_ITEMS_PER_PAUSE = 250


def get_config(quick: bool) -> ConfigDict:
    return labelled.base_config(quick, n_seeds=1)


def trial(data: labelled.Labelled, config: ConfigDict, seed: int) -> runner.Run:
    rows, samples = [], []
    for loop, classes in labelled.pauses(data, config, seed, COUNTS):
        beliefs, labels = loop.state.beliefs, loop.labels()
        is_right = renumber(labels, classes) == classes
        error = abs(loop.estimated_accuracy() - is_right.mean())
        rows.append({"ari": adjusted_rand_score(classes, labels), "error": error})
        unasked = np.setdiff1d(range(len(beliefs.space)), beliefs.anchors)[:_ITEMS_PER_PAUSE]
        samples.append(np.c_[signs(beliefs)[unasked], is_right[beliefs.space.items[unasked]]])
    return runner.as_run(rows, questions=COUNTS, samples=np.concatenate(samples))


def experiment(config: ConfigDict, bench: runner.Bench) -> None:
    for name, data in labelled.load_sets(config).items():
        bench.run(name, functools.partial(trial, data, config))
    runs = [run for runs in bench.results.values() for run in runs]
    samples = np.concatenate([run["samples"] for run in runs])
    seen, right = samples[:, :-1], samples[:, -1]
    fitted = LogisticRegression(fit_intercept=False, solver="newton-cholesky").fit(seen, right)
    share, stated = calibration_curve(right, special.expit(seen @ WEIGHTS), n_bins=5)
    print("Weights in use:", WEIGHTS, "\nWeights fitted:", fitted.coef_[0].round(2))
    print("Confidence:", stated.round(2), "\nRight:     ", share.round(2))
    print("Error of the estimate at", COUNTS, np.mean([r["error"] for r in runs], axis=0).round(3))
    figure, (axes,) = runner.panels(1, 1)
    axes.plot([0, 1], [0, 1], "grey", stated, share, "o-")
    axes.set(xlabel="confidence", ylabel="share in the right cluster")
    bench.finish(figure)


if __name__ == "__main__":
    runner.main(get_config, experiment)
