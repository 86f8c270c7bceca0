"""What each depth of learning gains on labelled images or clips, and what it costs.

    python -m experiments.depths --workdir out --config.sources=eurosat,fashion.npz \\
        --only '(off|full)$'

Each source is a DATA of the command line with true classes, whose number is given. A finished run
is never repeated, so the grid can be filled in by several commands.
"""

import functools
import time
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

import ccjax.config
from ccjax.commands.simulate import simulate
from ccjax.learn import FineTuner
from ccjax.workdir.settings import read
from experiments import runner

COUNTS = (100, 200, 400)
# What each condition changes in the defaults.
CONDITIONS = {
    **{f"small, {depth}": {"learn.depth": depth} for depth in ccjax.config.DEPTHS[:-1]},
    **{
        f"small, full, {loss}": {"learn.depth": "full", "learn.loss": loss}
        for loss in ("triplet", "hardest_triplet", "contrastive")
    },
    "resnet50, auto": {"encoder.name": "resnet50"},
    **{f"defaults, {depth}": {"learn.depth": depth} for depth in ("off", "stages", "full")},
    "defaults, auto": {},
}


def get_config(quick: bool) -> ConfigDict:
    config = ConfigDict({"quick": quick, "n_seeds": 1, "budget": 20 if quick else COUNTS[-1]})
    config.sources = placeholder(str)  # With commas between them.
    config.small = ConfigDict({"name": "resnet18", "image_size": 96})
    return config


def trial(config: ConfigDict, source: str, condition: str, seed: int) -> runner.Run:
    """One simulated run. Its time leaves out decoding and the first embedding, which are cached."""
    settings = ccjax.config.get_config()
    settings.update(seed=seed, budget=config.budget)
    settings.data.source = source
    if condition.startswith("small"):
        settings.encoder.update(config.small)
    if config.quick:
        settings.learn.update(least_answers=0, steps=2, held_out_share=0.0)
    settings.update_from_flattened_dict(CONDITIONS[condition])
    collection = read(settings.data.source, settings)
    settings.n_clusters = len(set(collection.classes))
    FineTuner(collection, settings).features()
    start = time.process_time()
    result = simulate(collection, settings)
    kept = [refit.outcome == "kept" for refit in result.tuner.history]
    # The loop stops early when nothing is left to ask.
    counts = [*range(0, 100, 10), *range(100, config.budget + 1, 50)]
    return {
        "questions": np.array(counts),
        "ari": np.interp(counts, list(result.curve), [s.ari for s in result.curve.values()]),
        "seconds": np.array(time.process_time() - start),
        "rounds": np.array([sum(kept), len(kept)]),
        "shares": result.tuner.variables.get("shares", np.ones(1)),
    }


def questions_to_reach(ari: float, questions: np.ndarray, curve: np.ndarray) -> float:
    """Where the curve, in straight lines between its points, first gets to `ari`."""
    if not (curve >= ari).any():
        return np.nan
    reached = int(np.argmax(curve >= ari))
    around = slice(max(reached - 1, 0), reached + 1)
    return float(np.interp(ari, curve[around], questions[around]))


def print_table(bench: runner.Bench, name: str) -> None:
    """ARI, the questions to match the same encoder's `off` at its end, and processor time."""
    print(f"| {name} | Seeds | {' | '.join(map(str, COUNTS))} | To match off | Kept | Seconds |")
    for condition in CONDITIONS:
        if not (runs := bench.results.get(f"{name}, {condition}")):
            continue
        mean = {key: np.mean([run[key] for run in runs], axis=0) for key in runs[0]}
        cells = [
            f"{ari:.3f}" for ari in np.interp(COUNTS, mean["questions"], mean["ari"], right=np.nan)
        ]
        off = bench.results.get(f"{name}, {condition.split(',')[0]}, off", [])[: len(runs)]
        goal = np.mean([run["ari"][-1] for run in off]) if off else np.inf
        cells += [f"{questions_to_reach(goal, mean['questions'], mean['ari']):.0f}"]
        cells += ["{:g} of {:g}".format(*mean["rounds"] * len(runs)), f"{mean['seconds']:.0f}"]
        print(f"| {condition} | {len(runs)} | {' | '.join(cells)} |")


def experiment(config: ConfigDict, bench: runner.Bench) -> None:
    if not config.sources:
        raise ccjax.InputError("Give labelled images or clips, with --config.sources=PATH,PATH.")
    sources = {Path(source).stem: source for source in config.sources.split(",")}
    figure, axes = runner.panels(1, len(sources))
    for (name, source), panel in zip(sources.items(), axes, strict=True):
        for condition in CONDITIONS:
            bench.run(f"{name}, {condition}", functools.partial(trial, config, source, condition))
        bench.plot(panel, name, [f"{name}, {condition}" for condition in CONDITIONS], "ari")
        print_table(bench, name)
    bench.finish(figure)


if __name__ == "__main__":
    runner.main(get_config, experiment)
