"""Sorts scikit-learn's 1,797 handwritten digits with 100 questions. Needs no network.

python -m ccjax.main --config configs/quickstart.py
"""

import ccjax.config


def get_config():
    config = ccjax.config.get_config()
    config.data.source = "sklearn:digits"
    config.n_clusters = 10
    config.budget = 100
    return config
