"""The reading of Liu's thesis that does best without true labels: see docs/papers.md.

python -m ccjax.main --config configs/thesis.py --config.data.source=CLIPS --config.n_clusters=9

Constrained k-medoids with swaps, questions between medoids and then about each cluster's nearest
and furthest members, and triplets that train the whole network. CLIPS has a folder of UCF-101
videos per class. On 1,214 of them a cycle takes about 25 s of one core.
"""

import ccjax.config


def get_config():
    config = ccjax.config.get_config()
    config.method = "thesis"
    config.selector = "medoids_first"
    config.n_clusters = 10
    config.budget = 400
    config.cycle = 40
    config.data.n_frames = 2
    config.encoder.name = "resnet18"
    config.encoder.motion = False
    config.encoder.image_size = 96
    config.learn.depth = "full"
    config.learn.steps = 20
    config.learn.belief_share = 0.0  # The thesis trains only on items that answers mention.
    config.learn.frozen_share = config.learn.early_share = config.learn.held_out_share = 0.0
    return config
