"""A config whose selector goes round the forms, so that a test knows which comes next."""

import ccjax.config
from ccjax import methods
from ccjax.state import Question


def in_turn(state, most_others=None):
    """A screen, an item alone, and a pair, each about items that nothing has been said of."""
    said = {*state.log.labelled, *(item for answer in state.answers for item in answer[:2])}
    item, *others = (item for item in range(len(state.features)) if item not in said)
    count = [min(most_others, 6), 0, 1][(len(state.log.steps) - 1) % 3] if most_others else 1
    yield Question(item, tuple(others[:count]))


def get_config():
    methods.SELECTORS["in_turn"] = "tests.web.forms:in_turn"
    config = ccjax.config.get_config()
    config.selector, config.cycle = "in_turn", 6
    return config
