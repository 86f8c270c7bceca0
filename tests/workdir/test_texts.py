"""Texts as items, names that start clusters, and encoders of the user's own."""

from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import pandas as pd
import pytest

import ccjax
from ccjax import InputError, Session
from ccjax import config as configs
from ccjax.encoders import words
from ccjax.learn import hints
from ccjax.workdir import suggesting
from tests import piles
from tests.encoders.tiny import sentences, write_siglip
from tests.piles import answer
from tests.workdir.test_commands import read, run


def is_sorted(labels):
    return len({*labels}) == len({(label, at % 3) for at, label in enumerate(labels)}) == 3


def write(form, name, texts):
    if form == "folder":
        Path(name).mkdir()
        for at, text in enumerate(texts):
            Path(name, f"{at:02}.{'md' if at % 2 else 'TXT'}").write_text(text, "utf-16")
        return name
    if form == "lines":
        Path(f"{name}.txt").write_text("\r\n\r\n".join(texts))
        return f"{name}.txt"
    table = pd.DataFrame({"text": texts})
    table.assign(**({"size": 1} if form == "two columns" else {})).to_csv(
        f"{name}.csv", index=False
    )
    return f"{name}.csv"


@pytest.mark.parametrize("form", ["folder", "lines", "one column", "two columns"])
def test_texts_are_sorted_exported_and_predicted(form):
    with Session(write(form, "old", sentences()), "work", n_clusters=3) as session:
        answer(session, 18)
        labels = session.labels().tolist()
        keywords = suggesting.keywords(session.overview())
    assert is_sorted(labels) and {*keywords[labels[0]][:2]} == {"red", "apple"}
    run(f"predict work {write(form, 'new', sentences(6, seed=1))} --out new_labels.csv")
    assert [int(row["cluster"]) for row in read("new_labels.csv")] == labels[:6]
    run("export work --out out")
    assert "green frog" in Path("out/report.html").read_text()


def test_tables_pictures_and_names_are_not_taken_for_texts(tmp_path):
    Path("cells.txt").write_text(
        "name\tcolour\n"
        + "".join(f"Some {'long ' * at}name\t{['red', 'blue'][at % 2]}\n" for at in range(9))
    )
    assert ccjax.data.load("cells.txt").kind == "table"
    (piles.write_media(tmp_path / "photos", 3) / "readme.txt").write_text("Three photos.")
    assert ccjax.data.load("photos").kind == "media"
    table = pd.DataFrame(
        {"x": np.arange(30) ** 2, "who": [f"Name{chr(97 + i % 26) * i} Family" for i in range(30)]}
    )
    assert (
        not ccjax.data.load(table).texts
        and ccjax.data.load(table, column_types={"who": "text"}).texts
    )
    assert (
        ccjax.data.load(sentences()).kind == ccjax.data.load(pd.Series(sentences())).kind == "text"
    )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("telling", ["text", "columns"])
def test_the_answers_choose_between_the_text_and_the_other_columns(telling, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(np.loadtxt(piles.rows(120), delimiter=","), columns=["x", "y"])
    texts, order = np.array(sentences(120)), rng.permutation(120)
    table = table.iloc[order].reset_index(drop=True) if telling == "text" else table
    with Session(
        table.assign(note=texts if telling == "text" else texts[order]), n_clusters=3
    ) as session:
        answer(session, 50)
        assert is_sorted(session.labels().tolist())
        assert session.tuner.variables["shares"][int(telling == "text")] > 0.9


def test_the_last_block_of_a_sentence_encoder_learns():
    config = configs.get_config()
    config.learn.update(depth="last", steps=3, held_out_share=0, batch_size=8, least_answers=0)
    with Session(sentences(), "work", config) as session:
        session.add_known(labels={item: "abc"[item % 3] for item in range(30)})
        frozen, tuned = np.split(session.overview().features, 2, axis=1)
        assert "top" in session.tuner.variables and not np.allclose(frozen, tuned)
    found = ccjax.predict("work", sentences(3, seed=1))
    assert [found.names[label] for label in found.labels] == list("abc")


def test_names_start_the_clusters_and_are_one_undo():
    run(f"cluster {write('lines', 'all', sentences())} --kinds RedApple,green_frog,sea --out o")
    assert [row["name"] for row in read("o")] == ["RedApple", "green_frog", "sea"] * 12
    with Session("all.txt", "work") as session:
        session.add_kinds(["red apple", "frog", "sea"])
        view = session.overview()
        assert not view.entries and not view.confirmed.any()
        assert {item % 3 for item in suggesting.described(view, "blue sea")[:12]} == {2}
    with Session("all.txt", "work") as session:
        assert (session.labels().tolist(), session.names()) == (view.labels.tolist(), view.names)
        session.undo()
        assert not session.names()


def test_answers_overrule_names_and_find_a_kind_that_nobody_listed():
    config = configs.get_config()
    config.kinds = "red apple", "green frog"
    with Session(sentences(90), config=config) as session:
        answer(session, 40)
        session.tell_label(0, "fruit")
        labels = session.labels().tolist()
        assert is_sorted(labels) and session.names()[labels[0]] == "fruit"
    with pytest.raises(InputError, match="not of numbers"):
        Session(np.eye(5), config=config)


def test_siglip_is_an_encoder_at_its_own_size_and_matches_words(tmp_path, tiny, monkeypatch):
    folder, config = piles.write_media(tmp_path / "photos"), configs.get_config()
    config.encoder.name, config.n_clusters = write_siglip(tmp_path / "siglip"), 3
    with Session(folder, config=config) as session:
        assert session.collection.frames.shape[2] == 16 and is_sorted(session.labels().tolist())
        assert len(suggesting.described(session.overview(), "red")) == 36
    # Random towers know no words, so each phrase is given the look of one picture.
    monkeypatch.setattr(words, "SIGLIP", config.encoder.name)
    monkeypatch.setattr(
        words.Siglip, "texts", lambda self, _: self.pictures(session.collection, np.arange(3))
    )
    tiny.kinds, tiny.learn.depth = ("red", "green", "blue"), "stages"
    with Session(folder, "work", tiny) as named:
        assert [named.names()[label] for label in named.labels()] == ["red", "green", "blue"] * 12
    found = ccjax.predict("work", piles.write_media(tmp_path / "new", 3, seed=1))
    assert [found.names[label] for label in found.labels] == ["red", "green", "blue"]


class MeanColour(nn.Module):
    @nn.compact
    def __call__(self, pixels):
        return nn.Dense(8)(pixels.mean(axis=(1, 2)))


@pytest.mark.parametrize("kind", ["function", "module", "texts"])
def test_a_users_own_encoder_sorts_and_predicts(tmp_path, kind):
    old, new = (piles.write_media(tmp_path / str(seed), 18, seed=seed) for seed in (0, 1))
    encoder = {
        "function": lambda pixels: pixels.mean(axis=(1, 2)),
        "module": (MeanColour(), MeanColour().init(jax.random.key(0), np.zeros((1, 2, 2, 3)))),
        "texts": lambda texts: [
            [text.count(word) for word in ("red", "frog", "e")] for text in texts
        ],
    }[kind]
    if kind == "texts":
        old, new = sentences(18), sentences(18, seed=1)
    with Session(old, "work", n_clusters=3, encoder=encoder) as session:
        assert is_sorted(labels := session.labels().tolist())
    assert ccjax.predict("work", new, encoder=encoder).labels.tolist() == labels
    with pytest.raises(InputError, match="your own encoder"):
        ccjax.predict("work", new)
    assert "labels.csv" in ccjax.export("work", "out")


def test_confidence_rests_on_how_far_words_and_features_agree():
    rng = np.random.default_rng(0)
    kinds = np.arange(300) % 3
    features = 5 * np.eye(3)[kinds] + rng.normal(size=(300, 3)) / 2
    right, noise = hints.fit(features, np.eye(3)[kinds]), hints.fit(features, rng.random((300, 3)))
    assert hints.trust(right, 0.7) == hints.trust(noise, 0) == 1
    assert hints.trust(noise, 0.7) < 0.5
    with Session(sentences(90)) as session:
        session.add_kinds(["red apple", "green frog", "blue sea"])
        state = session.overview().state
        trust = state.settings.learner.trust(state.log.weights)
        np.testing.assert_allclose(state.confidence, trust * state.settings.model.confidence(state))
