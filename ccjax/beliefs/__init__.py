"""The default method's model: which class each item probably belongs to, given the answers."""

from ccjax.beliefs.confidence import confidence
from ccjax.beliefs.fitting import refit, start
from ccjax.beliefs.model import Beliefs, Fit
from ccjax.beliefs.space import vote

__all__ = ["Beliefs", "Fit", "confidence", "refit", "start", "vote"]
