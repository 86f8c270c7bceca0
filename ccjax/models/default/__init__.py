"""The default model: which class each item probably belongs to, given the answers."""

from ccjax.models.default.model import DefaultModel

__all__ = ["DefaultModel"]
