"""The default selector: the model's own choice."""

from collections.abc import Iterable

from ccjax.state import Question, State


def most_useful(
    state: State, most_others: int | None = None
) -> Iterable[Question | tuple[int, int]]:
    model = state.settings.model
    return model.mixed_questions(state, most_others) if most_others else model.questions(state)
