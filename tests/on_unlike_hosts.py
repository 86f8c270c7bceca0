"""Run by test_devices.py: a config run in which the second host's model sees other features."""

import sys

import numpy as np

from ccjax.base import hosts
from ccjax.commands.simulate import simulate
from ccjax.config import get_config
from ccjax.data import FrameCache, load
from ccjax.loop import core

encoder, folder, out, spec = sys.argv[1:]
hosts.join(spec)

decoded, decode = [], FrameCache._decode
FrameCache._decode = lambda self, row: decoded.append(row) or decode(self, row)
if hosts.place()[0]:
    as_features = core.as_features
    core.as_features = lambda x: as_features(np.random.default_rng(0).permutation(x))

config = get_config()
config.update(budget=20, n_clusters=3)
config.encoder.update(name=encoder, image_size=16)
config.learn.update(depth="last", steps=3, least_answers=0, held_out_share=0.0)
collection = load(folder, image_size=16)
result = simulate(collection, config)
np.savez(
    out,
    decoded=decoded,
    frames=collection.frames,
    answered=result.answered,
    labels=result.labels,
    outcomes=[refit.outcome for refit in result.tuner.history],
    features=result.tuner.features(),
)
