"""The loop as pure functions of a state, and the object that holds one.

state = init(features, settings(n_clusters=3), seed)
question = propose(state)
state = tell(state, answers)
state = refit(state) if is_due(state) else state
"""

from ccjax.loop.core import at, init, is_due, propose, refit, resume, take, tell, tell_label, undo
from ccjax.loop.parts import settings

__all__ = [
    "at",
    "init",
    "is_due",
    "propose",
    "refit",
    "resume",
    "settings",
    "take",
    "tell",
    "tell_label",
    "undo",
]
