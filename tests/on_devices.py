"""Run by test_devices.py: embeds, trains and finds neighbours on whatever devices there are."""

import sys

import jax
import numpy as np

from ccjax import ActiveClusterer
from ccjax.base import devices, hosts
from ccjax.config import get_config
from ccjax.geometry.distances import nearest, neighbours
from ccjax.learn import FineTuner
from ccjax.models.default import DefaultModel
from tests.encoders.tiny import tinted_clips

encoder, out, *spec = sys.argv[1:]
if spec:
    hosts.join(*spec)
devices.has_bfloat16 = lambda: False  # As in conftest.py.

config, clips = get_config(), tinted_clips(90, n_frames=2)
config.encoder.update(name=encoder, image_size=16)
config.learn.update(depth="full", steps=3, least_answers=0, held_out_share=0.0, early_share=0.0)
tuner = FineTuner(clips, config)
frozen = tuner.features()
model = DefaultModel(most_landmarks=64)  # So that the other items are placed by a search.
# One refit: a second would train on clusters that rounding in the first may have changed.
loop = ActiveClusterer(frozen, 3, clusterer=model, learner=tuner, cycle=30)
loop.tell_many([(0, 1, False), (0, 2, False), (1, 2, False)])
loop.replace_answers([*loop.answers, *((item, item % 3, True) for item in range(3, 30))])

points = np.random.default_rng(0).normal(size=(101, 20))
found = nearest(points[:100], points, 1)[1]
np.savez(
    out,
    frozen=frozen,
    learned=loop.state.features,
    labels=loop.labels(),
    neighbours=neighbours(points, 5)[1],
    n_devices=[jax.device_count(), len(found.sharding.device_set)],
    outcomes=[refit.outcome for refit in tuner.history],
)
