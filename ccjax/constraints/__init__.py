"""What the answers say: must-link groups, cannot-links between them, and what follows."""

from ccjax.constraints.answers import Answer
from ccjax.constraints.closure import Constraints
from ccjax.constraints.links import Links, as_pairs, contract, inconsistent
from ccjax.constraints.log import AnswerLog

__all__ = ["Answer", "AnswerLog", "Constraints", "Links", "as_pairs", "contract", "inconsistent"]
