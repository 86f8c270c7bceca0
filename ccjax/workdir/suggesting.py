"""Words in place of answers: names that start clusters, descriptions that find items, keywords."""

from collections.abc import Iterable

import numpy as np

from ccjax.base import limits
from ccjax.base.validation import as_name
from ccjax.constraints import Name, Step
from ccjax.constraints.log import ABSENT, UNNUMBERED, Checkpoint
from ccjax.encoders import words
from ccjax.learn import hints
from ccjax.workdir.learning import Learning
from ccjax.workdir.overview import Overview

# SigLIP is slow, so it sees a sample of the pictures, and their own features speak for the rest.
_LEAST_PICTURES, _PICTURES_PER_KIND = 256, 12
_MOST_ITEMS = 20_000
_KEYWORDS = 3


def step(view: Overview, kinds: Iterable[str]) -> Step:
    """The step that starts the clusters from these names. It is empty if they are not new."""
    state, log = view.state, view.state.log
    names = [*{name.casefold(): name for name in map(as_name, kinds) if name}.values()]
    if {*names} <= {*log.kinds}:
        return Step()
    limits.check(len(names), limits.CLUSTERS, "kinds")
    learning = _learning(view)
    # The words' scores are told apart by how they vary, so a single name needs some rival.
    phrases = [*map(hints.phrase, names), *["something else"] * (len(names) == 1)]
    fitted = hints.fit(state.inputs[:_MOST_ITEMS], _scores(view, phrases))
    examples = hints.examples(fitted, state.inputs[:_MOST_ITEMS])
    # A name that no item suits is kept all the same, on a carrier that is marked as having no say.
    carriers = [
        Name(row, ABSENT if len(rows) else UNNUMBERED, name)
        for name, rows in zip(names, examples, strict=False)
        for row in rows.tolist() or [0]
    ]
    # Without parameters, the model starts afresh on the features that now have the names' view.
    checkpoint = Checkpoint(log.steps[-1].number, log.n_said, learning.with_kinds(state, fitted))
    return Step("kinds", f"Started from {len(names)} names", names=carriers, checkpoint=checkpoint)


def can_describe(view: Overview) -> bool:
    """Whether a description can be searched for with the models that are at hand."""
    return bool(view.state.log.kinds) or words.can_match(_learning(view).tuner.source)


def described(view: Overview, description: str) -> np.ndarray:
    """The items, those that fit a description best first."""
    scores, points = _scores(view, [description])[:, 0], view.state.points
    if len(scores) < len(points) and view.collection.frames is not None:
        from sklearn.kernel_ridge import KernelRidge

        ridge = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.5)
        guessed = ridge.fit(points[: len(scores)], scores - scores.mean()).predict(
            points[len(scores) :]
        )
        scores = np.concatenate([scores, guessed + scores.mean()])
    elif len(scores) < len(points):
        scores = words.match(
            [description], view.collection, _learning(view).tuner.source, view.item_of
        )[:, 0]
    return view.item_of[np.argsort(-scores, kind="stable")]


def keywords(view: Overview) -> dict[int, list[str]]:
    """For each cluster of texts, the words that are common in it and rare elsewhere."""
    items, labels = view.item_of[:_MOST_ITEMS], view.state.labels[:_MOST_ITEMS]
    if not (columns := view.collection.texts):
        return {}
    if "words" not in view.state.per_fit:
        from sklearn.feature_extraction.text import CountVectorizer

        counter = CountVectorizer(binary=True, stop_words="english", token_pattern=r"[^\W\d_]{2,}")
        texts = [" ".join(column[item][:5000] for column in columns) for item in items.tolist()]
        # One more text keeps the vocabulary from being empty.
        counts = counter.fit_transform([*texts, "word"])[:-1]
        view.state.per_fit["words"] = counts, counter.get_feature_names_out()
    counts, vocabulary = view.state.per_fit["words"]
    everywhere, found = counts.sum(axis=0).A1, {}
    for cluster in np.unique(labels[labels >= 0]).tolist():
        inside = counts[labels == cluster].sum(axis=0).A1
        worth = (
            inside**2
            / (everywhere + 1)
            * (inside / np.sum(labels == cluster) > 1.5 * everywhere / len(labels))
        )
        found[cluster] = [
            vocabulary[at] for at in np.argsort(-worth, kind="stable")[:_KEYWORDS] if worth[at]
        ]
    return found


def _scores(view: Overview, phrases: list[str]) -> np.ndarray:
    """How well each phrase suits the first rows, which are a fair sample."""
    count = _MOST_ITEMS
    if view.collection.frames is not None:
        count = max(_LEAST_PICTURES, _PICTURES_PER_KIND * len(phrases))
    return words.match(phrases, view.collection, _learning(view).tuner.source, view.item_of[:count])


def _learning(view: Overview) -> Learning:
    learner = view.state.settings.learner
    assert isinstance(learner, Learning)
    return learner
