"""Runs one config with and without learning, and shows what the learning changed.

python experiments/joint_learning.py configs/thesis.py data.source=CLIPS n_clusters=9

Any setting can follow as KEY=VALUE. The triplet loss is over random triplets of true classes among
the items that no question showed. With learn.belief_share=0, training has never seen those items.
"""

import argparse
import time

import numpy as np
import optax

from ccjax import config as configs
from ccjax import encoders
from ccjax.commands.simulate import simulate
from ccjax.geometry.distances import normalise
from ccjax.workdir.settings import read


def triplet_loss(features, classes, margin):
    anchor, positive, negative = np.random.default_rng(0).integers(len(classes), size=(3, 200_000))
    valid = (classes[anchor] == classes[positive]) & (classes[anchor] != classes[negative])
    valid &= anchor != positive
    points = normalise(features)[0]
    near, far = (
        np.sum((points[anchor[valid]] - points[other[valid]]) ** 2, axis=1)
        for other in (positive, negative)
    )
    return np.maximum(near - far + margin, 0).mean()


def weight_change(learned, config):
    """The length of the change to the encoder's last stage, over the length of its weights."""
    old = encoders.load(config.encoder.name, config.encoder.image_size).variables["top"]["params"]
    return optax.tree.norm(optax.tree.sub(learned["top"]["params"], old)) / optax.tree.norm(old)


def compare(config):
    collection = read(configs.source_of(config), config)
    for depth in (config.learn.depth, "off"):
        config.learn.depth = depth
        start = time.process_time()
        result = simulate(collection, config)
        print(f"depth {result.tuner.depth}: {time.process_time() - start:.0f} s of processor time")
        for count, scores in result.curve.items():
            if count % 50 == 0 or count == max(result.curve):
                print(f"  {count:>4} questions  purity {scores.purity:.3f}  ARI {scores.ari:.3f}")
        for count, outcome, before, after in result.tuner.history:
            print(
                f"  refit at {count}: {outcome};"
                f" held-out prediction {before.prediction:.3f} -> {after.prediction:.3f},"
                f" triplet loss {before.triplet_loss:.3f} -> {after.triplet_loss:.3f}"
            )
        if result.after is not None and result.tuner.variables:
            unseen = ~result.answered
            before, after = (
                triplet_loss(features[unseen], collection.classes[unseen], config.learn.margin)
                for features in (result.before, result.after)
            )
            print(f"  triplet loss of {unseen.sum()} unasked items {before:.3f} -> {after:.3f}")
        if "top" in result.tuner.variables:
            print(f"  weights changed by {weight_change(result.tuner.variables, config):.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("config")
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE")
    arguments = parser.parse_args()
    config = configs.read(arguments.config)
    for setting in arguments.settings:
        configs.override(config, *setting.split("=", 1))
    compare(config)
