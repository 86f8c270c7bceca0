"""The joint loop of Liu's thesis: constrained k-medoids, nearest and furthest, and triplets.

python -m ccjax.main --config configs/thesis.py --config.data.source=CLIPS --config.n_clusters=9

CLIPS has a folder of UCF-101 videos per class. The figures are in docs/learning.md.
"""

import ccjax.config


def get_config():
    config = ccjax.config.get_config()
    config.method = "thesis"
    config.n_clusters = 10
    config.budget = 400
    config.cycle = 80
    config.data.n_frames = 2
    config.encoder.name = "resnet18"
    config.encoder.motion = False
    config.encoder.image_size = 96
    config.learn.depth = "last"
    config.learn.steps = 20
    config.learn.belief_share = 0.0  # The thesis trains only on items that answers mention.
    config.learn.frozen_share = config.learn.early_share = 0.0
    return config
