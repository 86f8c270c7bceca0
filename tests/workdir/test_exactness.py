"""What a person sees depends only on what they said: not on undos, restarts or looking."""

import contextlib
import time

import numpy as np
import pytest
from sklearn.datasets import make_blobs

import ccjax
from ccjax import InputError, Session
from ccjax import config as configs
from ccjax.workdir import Stale
from tests import piles

X, KINDS = make_blobs(150, 6, centers=4, cluster_std=4, random_state=0)
NEW = X[:40] + np.random.default_rng(0).normal(size=(40, 6))


def seen(session):
    view = session.overview()
    return (
        view.labels.tolist(),
        view.names,
        session.ask(),
        session.ask_many(),
        view.entries,
        view.set_aside,
    )


def figures(session, new):
    labels, confidence = session.classify(new)
    return session.progress(), labels.tolist(), confidence.tolist()


def settle(session):
    while session.is_busy:
        time.sleep(0.01)


def correct(session, rng):
    view = session.overview()
    cluster, other = rng.choice([*view.clusters], 2).tolist()
    some = rng.permutation(view.members(cluster))[:4].tolist()
    entry = view.entries[rng.integers(len(view.entries))].number if view.entries else 0
    corrections = [
        lambda: session.name(cluster, f"kind {rng.integers(99)}"),
        lambda: session.confirm(cluster, some, overrule=True),
        lambda: session.move(some, other, overrule=True),
        lambda: session.move(some, None, overrule=True),
        lambda: session.move(some, None, overrule=True, grow=True),
        lambda: session.move(some[:1], -1, overrule=True),
        lambda: session.tell_label(some[0], rng.choice(["a", "b", "", None])),
        lambda: session.tell_many([(some[0], i, rng.random() < 0.7) for i in some[1:]]),
        lambda: session.merge(cluster, other, overrule=True),
        lambda: session.split(*session.halves(cluster), overrule=True),
        lambda: session.revise(entry, rng.random() < 0.5, overrule=True),
        lambda: session.withdraw(entry),
    ]
    with contextlib.suppress(InputError):
        corrections[rng.integers(len(corrections))]()


def wander(reopen, kinds, rng, n_moves, new=None):
    """Takes random steps, undos and restarts, and returns how many undos crossed a refit."""
    session, history, n_crossed = reopen(), [], 0
    try:
        for move in rng.choice(6, n_moves, p=[0.5, 0.14, 0.18, 0.07, 0.07, 0.04]):
            before, step, state = seen(session), session.last_step, session.overview().state
            if move == 0:
                pair = session.ask() if rng.random() < 0.8 else None
                i, j = pair or rng.choice(len(kinds), 2, replace=False)
                if rng.random() < 0.3:
                    session.look_ahead()
                with contextlib.suppress(Stale):
                    right = kinds[i] == kinds[j]
                    session.tell(i, j, rng.choice([right, not right, None], p=[0.85, 0.1, 0.05]))
            elif move == 1:
                correct(session, rng)
            elif move == 2:
                assert bool(session.undo()) == bool(history)
                assert seen(session) == (history.pop() if history else before)
                n_crossed += session.overview().state.fit is not state.fit
            elif move == 3:
                rows = state.features[:9] * 1.01 if new is None else new
                earlier = figures(session, rows)
                session.close()
                session = reopen()
                assert (seen(session), figures(session, rows)) == (before, earlier)
            elif move == 4:
                session.progress()
                settle(session)
                assert seen(session) == before
            else:
                settle(session)
                session.refresh()
            if move < 2 and session.last_step != step:
                history.append(before)
    finally:
        session.close()
    return n_crossed


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize(
    ("seed", "settings"),
    [
        (0, {}),
        (1, {"n_clusters": 4}),
        (2, {"method": "thesis", "n_clusters": 4}),
        (3, {"method": "kmeans", "selector": "random", "n_clusters": 2}),
    ],
)
def test_undo_and_restart_are_exact(seed, settings, background):
    config = configs.get_config()
    config.update(settings | {"cycle": 3, "seed": seed})

    def reopen():
        return Session(X, "work", config, background=background)

    n_crossed = wander(reopen, KINDS, np.random.default_rng(seed), 110, NEW)
    assert n_crossed or background
    with reopen() as session:
        new = ccjax.predict("work", NEW)
        assert (new.labels.tolist(), new.confidence.tolist()) == figures(session, NEW)[1:]


def test_undo_and_restart_are_exact_while_the_encoder_learns(tmp_path, tiny):
    tiny.cycle = 4
    tiny.learn.update(depth="last", steps=2, held_out_share=0, batch_size=8, least_answers=0)
    folder = piles.write_media(tmp_path / "photos")
    rng = np.random.default_rng(0)
    assert wander(lambda: Session(folder, "work", tiny), np.arange(36) % 3, rng, 70)
    assert (tmp_path / "work/learned.safetensors").exists()


def test_the_figures_do_not_depend_on_how_often_they_are_read():
    with Session(X) as watched, Session(X) as quiet:
        for _ in range(30):
            for session in (watched, quiet):
                i, j = session.ask()
                session.tell(i, j, KINDS[i] == KINDS[j])
            watched.progress()
        assert watched.progress() == quiet.progress()
        assert seen(watched) == seen(quiet)


def test_a_refit_in_the_background_waits_to_be_shown_or_exported():
    with Session(X, "work", background=True) as session:
        session.add_known(labels={item: str(KINDS[item]) for item in range(40)})
        shown = session.overview()
        settle(session)
        assert session.has_newer and session.overview() is shown
        assert ccjax.predict("work", X).confidence.tolist() == shown.confidence.tolist()
        assert session.refresh() and not session.has_newer
        newer = session.overview().confidence.tolist()
        assert ccjax.predict("work", X).confidence.tolist() == newer != shown.confidence.tolist()


@pytest.mark.parametrize("ids", ["names", "none"])
@pytest.mark.parametrize("seed", range(2))
def test_no_answer_appears_on_a_pair_that_it_was_not_given_for(table, ids, seed):
    """Rows are edited, reordered, deleted and restored. Without ids, an edit is a new item."""
    rng, given = np.random.default_rng(seed), set()
    values, spare = dict(enumerate(piles.rows(24))), iter(piles.rows(99, seed=9))
    present, n_shown = list(values), 0
    for _ in range(12):
        if ids == "names":
            names = [f"{chr(65 + item)}x" for item in present]
            lines = [f"{name},{values[item]}" for name, item in zip(names, present, strict=True)]
            piles.write_table(table, lines, "id,x,y")
        else:
            piles.write_table(table, names := [values[item] for item in present])
        with Session(table, "work") as session:
            said = [(names[i], names[j], same) for i, j, same in piles.said(session)]
            assert {*said} == {told for told in given if {*told[:2]} <= {*names}}
            n_shown += len(said)
            if rng.random() < 0.5 and session.undo():
                given.remove(said[-1])
                assert len(piles.said(session)) == len(said) - 1
            for _ in range(4):
                i, j = rng.choice(len(present), 2, replace=False)
                with contextlib.suppress(Stale):
                    session.tell(i, j, same := present[i] % 3 == present[j] % 3)
                    given.add((names[i], names[j], same))
        edited, heir = rng.choice(present, 2, replace=False).tolist()
        old, values[edited] = values[edited], next(spare)
        if ids == "names":
            values[heir] = old
        present = rng.permutation(24)[: rng.integers(18, 25)].tolist()
    assert n_shown > 50
