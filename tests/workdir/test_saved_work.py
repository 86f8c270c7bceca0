import contextlib
import gc
import re
import shutil
import sqlite3
import sys
import threading
import time

import numpy as np
import pytest

from ccjax import InputError, Session
from ccjax.constraints import Resolver
from ccjax.encoders import embedder
from ccjax.workdir import Stale, intake, work
from tests import piles
from tests.piles import answer, said


def test_resuming_keeps_answers_labels_and_names_and_repeats_nothing(table):
    with Session(table, "work") as session:
        asked = answer(session, 8)
        session.name(int(session.labels()[0]), "zeros")
        before, names = session.labels(), session.overview().names
    with Session.resume("work") as session:
        assert [pair[:2] for pair in said(session)] == asked
        assert session.labels().tolist() == before.tolist()
        assert session.overview().names == names
        assert not {*map(frozenset, asked)} & {*map(frozenset, answer(session, 8))}


def test_undo_outlasts_a_restart(table):
    with Session(table, "work") as session:
        for told in [(0, 3, True), (3, 6, True), (6, 1, False)]:
            session.tell(*told)
        session.undo()
    with Session(table, "work") as session:
        assert session.undo().summary == "Answered same"
    with Session(table, "work") as session:
        assert said(session) == [(0, 3, True)]
        assert session.overview().constraints.relation(0, 6) is None


def test_any_mix_of_tell_undo_and_restart_equals_a_replay(table):
    rng, told = np.random.default_rng(0), []
    for _ in range(4):
        with Session(table, "work") as session:
            for _ in range(9):
                i, j = rng.choice(7, 2, replace=False).tolist()
                if rng.random() < 0.25:
                    assert bool(session.undo()) == bool(told)
                    told = told[:-1]
                elif not any({i, j} == {a, b} for a, b, _ in told):
                    told.append((i, j, [True, False, None][rng.integers(3)]))
                    session.tell(*told[-1])
            view, replay = session.overview(), Resolver(36)
            for entry in view.entries:
                replay.append(entry.answer)
            assert said(session) == told
            assert view.set_aside == {*replay.set_aside()}
            for i, j, same, *_ in (entry.answer for entry in view.standing):
                assert (view.labels[i] == view.labels[j]) == same


def test_answers_follow_rows_that_are_reordered_added_and_removed(table):
    with Session(table, "work", n_clusters=3) as session:
        for told in [(3, 0, True), (3, 6, True), (3, 1, False)]:
            session.tell(*told)
        session.name(int(session.labels()[1]), "ones")
        before = session.labels()
    kept = [row for row in reversed(range(36)) if row != 3]
    piles.write_table(table, [piles.rows()[row] for row in kept] + piles.rows(5, seed=1))
    with Session(table, "work", n_clusters=3) as session:
        at = kept.index
        assert said(session) == []
        known = session.overview().constraints
        assert (known.relation(at(0), at(6)), known.relation(at(6), at(1))) == (True, False)
        assert session.labels()[:35].tolist() == before[kept].tolist()
        assert session.overview().names == {before[1]: "ones"}
    with Session(piles.write_table(table), "work", n_clusters=3) as session:
        assert said(session) == [(3, 0, True), (3, 6, True), (3, 1, False)]


def test_answers_follow_renamed_files_but_not_reused_names(tmp_path, tiny):
    folder = piles.write_media(tmp_path / "photos")
    with Session(folder, "work", tiny) as session:
        session.tell(0, 1, False)
        session.tell(2, 4, False)
    (folder / "00.png").rename(folder / "zz.png")
    (piles.write_media(tmp_path / "new", 1, seed=1) / "00.png").replace(folder / "02.png")
    with Session(folder, "work", tiny) as session:
        ids = session.collection.ids
        assert [(ids[i], ids[j]) for i, j, _ in said(session)] == [("zz.png", "01.png")]


def test_an_edited_row_keeps_its_answers_unless_the_ids_have_moved(table):
    def reopened(lines):
        piles.write_table(table, [f"{at},{line}" for at, line in enumerate(lines)], "id,x,y")
        return Session(table, "work")

    rows = piles.rows()
    with reopened(rows) as session:
        session.tell(35, 1, False)
    with reopened([*rows[:35], "0.5,9.5"]) as session:
        assert said(session) == [(35, 1, False)]
    with reopened([*rows[34::-1], "7.5,7.5"]) as session:
        assert said(session) == []


def test_a_workdir_refuses_other_data(table):
    with Session(table, "work") as session:
        answer(session, 1)
    with pytest.raises(InputError, match="answers about other items"):
        Session(piles.write_table(table, piles.rows(seed=1)), "work")
    with Session(piles.write_table(table), "work") as session:
        assert len(said(session)) == 1


def test_one_writer_at_a_time_and_no_answer_twice(table):
    with Session(table, "work") as session:
        with pytest.raises(InputError, match="in use"):
            Session(table, "work")

        def press():
            with contextlib.suppress(Stale):
                session.tell(0, 1, False)

        threads = [threading.Thread(target=press) for _ in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        with pytest.raises(Stale):
            session.undo(session.last_step.number + 1)
        with Session.resume("work", read_only=True) as reader:
            assert said(reader) == [(0, 1, False)]


def test_a_full_disk_is_an_error_that_loses_nothing(table):
    with Session(table, "work") as session:
        session._work._store._db.execute(
            "PRAGMA max_page_count = 1"
        )  # SQLite may not grow the file.
        stored = []
        with pytest.raises(InputError, match="disk is full"):
            for i, j in zip(*np.triu_indices(36, 1), strict=True):
                session.tell(i, j, None)
                stored.append((i, j, None))
        assert said(session) == stored
    with Session(table, "work") as session:
        assert said(session) == stored


def test_a_newer_or_damaged_file_is_left_alone(table, tmp_path):
    Session(table, "work").close()
    with contextlib.closing(sqlite3.connect("work/work.db")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer ccjax"):
        Session(table, "work")
    (tmp_path / "work/work.db").write_text("not a database, but someone's notes")
    with pytest.raises(InputError, match="not a database"):
        Session(table, "work")
    assert "notes" in (tmp_path / "work/work.db").read_text()


def test_asking_starts_before_all_items_have_joined(tmp_path, tiny, monkeypatch):
    folder = piles.write_media(tmp_path / "photos")
    (folder / "broken.png").touch()
    monkeypatch.setattr(work, "_FIRST_SECONDS", 0)
    monkeypatch.setattr(work, "_FIRST_ITEMS", 10)
    monkeypatch.setattr(embedder, "_CHUNK_FRAMES", 16)
    may_go_on, take_some = threading.Event(), intake.Intake.take_some

    def held_back(self):
        assert threading.current_thread() is threading.main_thread() or may_go_on.wait(60)
        take_some(self)

    monkeypatch.setattr(intake.Intake, "take_some", held_back)
    with Session(folder, "work", tiny, background=True) as session:
        asked, early = answer(session, 4), session.labels()
        assert session.counts[0] == (early >= 0).sum() < 20
        may_go_on.set()
        while session.is_busy and not session.trouble:
            time.sleep(0.05)
        assert session.counts == (36, 36)
        assert [pair[:2] for pair in said(session)] == asked
        assert session.labels()[early >= 0].tolist() == early[early >= 0].tolist()
        assert session.labels()[36] == -1


def test_looking_ahead_foresees_the_next_pair_and_changes_nothing(table):
    with Session(table) as plain, Session(table) as foreseeing:
        for count in range(12):
            i, j = plain.ask()
            assert foreseeing.ask() == (i, j)
            foreseen = foreseeing.look_ahead()
            for session in (plain, foreseeing):
                session.tell(i, j, i % 3 == j % 3)
            assert {*plain.ask()} <= {*foreseen}
            if count == 5:
                assert plain.undo() == foreseeing.undo()
        assert plain.overview().entries == foreseeing.overview().entries
        assert plain.labels().tolist() == foreseeing.labels().tolist()


def test_duplicates_are_not_compared_nor_swapped_in_after_a_restart(table):
    piles.write_table(table, piles.rows(6) * 3)
    asked = []
    for _ in range(4):
        with Session(table, "work") as session:
            for _ in range(3):
                if pair := session.ask():
                    session.tell(*pair, None if len(asked) % 2 else pair[0] % 3 == pair[1] % 3)
                    asked.append(frozenset(item % 6 for item in pair))
    assert len(asked) > 3 and len(set(asked)) == len(asked)
    assert all(len(pair) == 2 for pair in asked)


def test_ctrl_c_at_any_moment_leaves_a_workdir_that_resumes(tmp_path, tiny):
    """The interrupt comes at a random one of the lines of ccjax that a whole sitting runs."""
    folder, rng = piles.write_media(tmp_path / "photos"), np.random.default_rng(0)

    def sit(workdir, last_line):
        acknowledged, n_lines = [], 0

        def trace(frame, event, _):
            nonlocal n_lines
            if not re.search(r"ccjax.(workdir|data|files)", frame.f_code.co_filename):
                return None
            n_lines += event == "line"
            if n_lines == last_line:
                raise KeyboardInterrupt
            return trace

        shutil.rmtree(tmp_path / "cache", ignore_errors=True)
        with contextlib.suppress(KeyboardInterrupt):
            sys.settrace(trace)
            try:
                with Session(folder, workdir, tiny) as session:
                    for _ in range(4):
                        acknowledged += answer(session, 1)
                        session.progress()
            finally:
                sys.settrace(None)
        gc.collect()  # An interrupt while closing leaves the lock to the end of the process.
        return acknowledged, n_lines

    n_lines = sit("whole", None)[1]
    for line in rng.choice(n_lines, 12, replace=False):
        acknowledged, _ = sit(f"work{line}", line)
        with Session(folder, f"work{line}", tiny) as session:
            stored, labels = said(session), session.labels()
        assert [told[:2] for told in stored][: len(acknowledged)] == acknowledged
        assert all((labels[i] == labels[j]) == same for i, j, same in stored)
        assert len({*zip(labels, np.arange(36) % 3, strict=True)}) == 3
