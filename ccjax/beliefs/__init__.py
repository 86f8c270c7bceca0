"""The default method's model: which class each item probably belongs to, given the answers."""

from ccjax.beliefs.model import Beliefs, refit
from ccjax.beliefs.space import Space, start

__all__ = ["Beliefs", "Space", "refit", "start"]
