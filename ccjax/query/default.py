"""The default selector: the model's own choice."""

from collections.abc import Iterable

from ccjax.state import Question, State


def most_useful(state: State) -> Iterable[Question | tuple[int, int]]:
    return state.settings.model.questions(state)
