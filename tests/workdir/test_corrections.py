import numpy as np
import pytest

from ccjax import InputError, Session
from ccjax.workdir import Objection
from tests import piles
from tests.piles import answer, said


@pytest.fixture
def session(table):
    """The three kinds, found by a few answers."""
    with Session(table, "work") as session:
        session.add_known([(0, 3, True), (1, 4, True), (2, 5, True)])
        session.add_known([(0, 1, False), (1, 2, False), (0, 2, False)])
        assert len({*zip(session.labels(), np.arange(36) % 3, strict=True)}) == 3
        yield session


def cluster_of(session, item):
    return int(session.labels()[item])


def refit(session):
    """Enough answers about other items for the loop to refit."""
    for i in range(18, 27):
        for j in range(27, 31):
            session.tell(i, j, None)


def test_a_moved_item_stays_moved_until_undone(session):
    before = session.labels()
    session.move([9], cluster_of(session, 1))
    assert cluster_of(session, 9) == before[1] != cluster_of(session, 0) == before[0]
    session.undo()
    assert session.labels().tolist() == before.tolist()
    session.move([9], cluster_of(session, 1))
    refit(session)
    session.close()
    with Session.resume("work") as resumed:
        resumed.tell(33, 34, None)
        assert cluster_of(resumed, 9) == before[1] != cluster_of(resumed, 0) == before[0]


def test_a_contradiction_is_shown_and_can_be_overruled(session):
    before = said(session)
    with pytest.raises(Objection) as objection:
        session.move([3], cluster_of(session, 1))
    assert [entry.answer[:3] for entry in objection.value.entries] == [(0, 3, True)]
    assert said(session) == before
    session.move([3], cluster_of(session, 1), overrule=True)
    assert cluster_of(session, 3) == cluster_of(session, 1) != cluster_of(session, 0)
    assert not session.overview().set_aside
    session.undo()
    assert said(session) == before


def test_moving_the_item_that_holds_a_group_together_moves_only_it(session):
    home = cluster_of(session, 0)
    session.confirm(home, [0, 3, 6, 9, 12])
    session.name(home, "home")
    cover = session.overview().cover(home)
    session.move([cover], cluster_of(session, 1), overrule=True)
    view, rest = session.overview(), sorted({0, 3, 6, 9, 12} - {cover})
    assert view.labels[cover] == view.labels[1]
    assert {*view.labels[rest]} == {home}
    assert view.constraints.relation(rest[0], rest[-1])
    assert view.names == {home: "home"}


def test_merging_joins_whole_clusters_and_undo_restores_numbers_and_names(session):
    before = session.labels()
    first, second = before[:2].tolist()
    session.name(first, "first")
    session.name(second, "second")
    session.merge(first, second, overrule=True)
    assert session.labels().tolist() == np.where(before == first, second, before).tolist()
    assert session.overview().names == {second: "second"}
    session.undo()
    assert session.labels().tolist() == before.tolist()
    assert session.overview().names == {first: "first", second: "second"}


def test_splitting_undoes_a_wrong_merge(session):
    merged = cluster_of(session, 1)
    session.merge(cluster_of(session, 0), merged, overrule=True)
    session.split(*session.halves(merged), overrule=True)
    assert (
        len({*session.labels()})
        == len({*zip(session.labels(), np.arange(36) % 3, strict=True)})
        == 3
    )


def test_items_can_start_a_new_cluster(session):
    session.move([9, 12], None)
    labels = session.labels()
    assert labels[9] == labels[12] not in labels[:3]


def test_a_correction_that_needs_more_clusters_than_k_says_so(table):
    with Session(table, n_clusters=2) as session:
        session.tell(0, 1, False)
        session.tell(3, 1, False)
        session.tell(6, 1, False)
        with pytest.raises(InputError, match="2 clusters"):
            session.split([0], [3])


def test_answers_can_be_changed_and_withdrawn(session):
    first, second = session.overview().entries[:2]
    session.revise(first.number, False)
    session.withdraw(second.number)
    assert (0, 3, False) in said(session)
    assert not {(0, 3, True), (1, 4, True)} & {*said(session)}
    assert cluster_of(session, 0) != cluster_of(session, 3)
    session.add_known([(0, 3, True), (1, 4, True), (2, 5, True)])  # The same file again.
    assert len(said(session)) == 5


def test_repeating_a_correction_adds_nothing(session):
    session.confirm(cluster_of(session, 0), [6, 9])
    step = session.last_step
    session.confirm(cluster_of(session, 0), [6, 9])
    assert session.last_step == step


def test_names_differ_and_can_be_cleared(session):
    session.name(cluster_of(session, 0), " red  ones ")
    with pytest.raises(InputError, match="called red ones"):
        session.name(cluster_of(session, 1), "red ones")
    session.name(cluster_of(session, 0), "")
    assert session.overview().names == {}


def test_the_signs_to_stop_appear_once_nothing_moves(table):
    with Session(piles.write_table(table, piles.rows(120)), n_clusters=3) as session:
        assert (session.progress().n_moved, session.progress().settled) == (None, False)
        for _ in range(25):
            answer(session, 1)
            progress = session.progress()
        assert (progress.n_answers, progress.n_recent, progress.n_moved) == (25, 20, 0)
        assert progress.n_predicted >= 18
        answer(session, 25)
        assert session.progress().settled


def test_an_answer_that_was_set_aside_stands_once_confirmed(session):
    session.tell(3, 4, True)
    view = session.overview()
    (aside,) = [entry for entry in view.entries if entry.answer in view.set_aside]
    assert session.progress().n_set_aside == 1
    i, j, same = aside.answer[:3]
    with pytest.raises(Objection):
        session.revise(aside.number, same)
    session.revise(aside.number, same, overrule=True)
    session.tell(0, 4, not same)
    refit(session)
    assert (i, j, same) in [entry.answer[:3] for entry in session.overview().standing]
    assert (cluster_of(session, i) == cluster_of(session, j)) == same


def test_the_neighbours_of_a_moved_item_reconsider(table):
    """A fourth pile follows the one of its items that is moved."""
    pile = [f"{x:.3f},{y:.3f}" for x, y in np.random.default_rng(1).normal([15, 9], 0.3, (6, 2))]
    with Session(piles.write_table(table, piles.rows() + pile), n_clusters=3) as session:
        session.add_known(labels={item: "abc"[item % 3] for item in range(12)})
        target = cluster_of(session, 2 if cluster_of(session, 36) == cluster_of(session, 1) else 1)
        assert target not in session.labels()[36:]
        session.move([36], target)
        assert set(session.labels()[36:]) == {target}
