"""A person's work on a collection: the loop with its answers saved, and corrections."""

from ccjax.workdir.corrections import Objection
from ccjax.workdir.session import Session, Stale

__all__ = ["Objection", "Session", "Stale"]
