"""Learning better features from the answers."""

from ccjax.learn.tuner import FineTuner, Refit

__all__ = ["FineTuner", "Refit"]
