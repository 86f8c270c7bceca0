"""`ActiveClusterer` and `Session` take the same things and give the same calls."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from ccjax import ActiveClusterer, InputError, Session

X, Y = make_blobs(120, centers=[[0, 0, 20], [20, 0, 0], [0, 10, 0]], random_state=0)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
FACES = pytest.mark.parametrize("face", [ActiveClusterer, Session])


@FACES
def test_both_run_and_give_confidence(face):
    loop, asked = face(X, n_clusters=3), []
    assert loop.run(lambda i, j: asked.append(i) or Y[i] == Y[j], 4) is loop and len(asked) == 4
    assert adjusted_rand_score(Y, loop.labels()) == 1
    assert loop.confidence().mean() == pytest.approx(loop.estimated_accuracy())
    loop.run(lambda i, j: pytest.fail("It was sure enough."), 4, until=0.1)


@FACES
@pytest.mark.parametrize("unknown", [-1, None, np.nan, "absent"])
def test_both_take_known_labels(face, unknown):
    labels = {int(np.flatnonzero(kind == Y)[at]): kind + 7 for kind in range(3) for at in (0, 1)}
    if unknown != "absent":
        labels = pd.Series([labels.get(i, unknown) for i in range(120)], index=range(120, 0, -1))
    loop = face(X, n_clusters=3, labels=labels)
    assert [loop.names()[label] for label in loop.labels()] == [str(y + 7) for y in Y]
    loop.add_known(labels=labels)  # Nothing is new, so undo takes back the first.
    loop.undo()
    assert not loop.names()
    with pytest.raises(InputError, match="Give 120 labels"):
        loop.add_known(labels=[0, 1])
    with pytest.raises(InputError, match="4 kinds"):
        loop.add_known(labels=dict(enumerate("abcd")))


def test_predict_matches_columns_by_name():
    loop = ActiveClusterer(FRAME, 3)
    for new in (FRAME[["c", "b", "a"]], FRAME.assign(note="x"), pd.DataFrame(X), X):
        np.testing.assert_array_equal(loop.predict(new)[0], loop.labels())
    with pytest.raises(InputError, match="lack the column 'b'"):
        loop.predict(FRAME.rename(columns={"b": "B2"}))


@pytest.mark.parametrize("has_texts", [False, True])
def test_a_mixed_frame_is_read_like_a_table(has_texts):
    mixed = FRAME.assign(colour=np.array(["red", "green", "blue"])[Y], label=np.arange(120) % 2)
    mixed.loc[0, "b"] = np.nan
    if has_texts:
        mixed["note"] = [f"this is the item {i} of kind {'xyz'[y]}" for i, y in enumerate(Y)]
    loop = ActiveClusterer(mixed, 3)
    with Session(mixed) as session:
        view = session.overview()
        np.testing.assert_allclose(loop.state.features, view.features[view.rows], atol=1e-4)
    new = mixed.iloc[5:25, ::-1].drop(columns="label")
    np.testing.assert_array_equal(loop.predict(new)[0], loop.predict(loop.state.features[5:25])[0])


@pytest.mark.parametrize("column", [pd.date_range("2020", periods=120), pd.Categorical(1000 * Y)])
def test_dates_and_coded_categories_do_not_drown_the_numbers(column):
    assert abs(ActiveClusterer(FRAME.assign(d=column), 3).state.features).max() < 5
