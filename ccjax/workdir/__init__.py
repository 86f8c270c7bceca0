"""A person's work on a collection: the loop with its answers saved, corrected and exported."""

from ccjax.workdir.corrections import Objection
from ccjax.workdir.results import export, predict, write_labels
from ccjax.workdir.session import Session, Stale

__all__ = ["Objection", "Session", "Stale", "export", "predict", "write_labels"]
