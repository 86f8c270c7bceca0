"""The default method's model: which class each item probably belongs to, given the answers."""

from ccjax.models.default.confidence import confidence
from ccjax.models.default.fitting import refit, start
from ccjax.models.default.model import Beliefs, Fit
from ccjax.models.default.space import vote

__all__ = ["Beliefs", "Fit", "confidence", "refit", "start", "vote"]
