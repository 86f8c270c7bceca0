"""Real clips through pretrained DINOv2, whose last block is fine-tuned on the answers.

python -m ccjax.main --config configs/ucf101.py --config.data.source=CLIPS --config.n_clusters=9

CLIPS has a folder of UCF-101 videos per class.
"""

import ccjax.config


def get_config():
    config = ccjax.config.get_config()
    config.budget = 150
    config.learn.depth = "last"
    return config
