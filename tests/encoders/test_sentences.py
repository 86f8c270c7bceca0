"""The sentence encoder against the textbook arithmetic in NumPy."""

import ml_dtypes
import numpy as np
import pytest
from scipy.special import erf, softmax

from ccjax.base.errors import InputError
from ccjax.encoders import bert, load, sentences
from ccjax.encoders.sentences import SentenceEncoder
from tests.encoders import tiny


def reference_bert(w, ids):
    def dense(x, name):
        return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
        return x * w[f"{name}.weight"] + w[f"{name}.bias"]

    word, position, kind = (
        w[f"embeddings.{n}_embeddings.weight"] for n in ("word", "position", "token_type")
    )
    x = norm(word[ids] + position[: len(ids)] + kind[0], "embeddings.LayerNorm")
    for block in ("encoder.layer.0", "encoder.layer.1"):
        q, k, v = (
            np.split(dense(x, f"{block}.attention.self.{r}"), 4, 1)
            for r in ("query", "key", "value")
        )
        heads = np.hstack([softmax(q[h] @ k[h].T / 8**0.5, axis=1) @ v[h] for h in range(4)])
        x = norm(
            x + dense(heads, f"{block}.attention.output.dense"),
            f"{block}.attention.output.LayerNorm",
        )
        y = dense(x, f"{block}.intermediate.dense")
        x = norm(
            x + dense(y * (1 + erf(y / 2**0.5)) / 2, f"{block}.output.dense"),
            f"{block}.output.LayerNorm",
        )
    return x.mean(axis=0) / np.linalg.norm(x.mean(axis=0))


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(np.float32, 1e-5), (np.float16, 1e-3), (ml_dtypes.bfloat16, 1e-2)]
)
def test_it_is_the_reference_in_any_stored_precision(tmp_path, dtype, tolerance):
    encoder = SentenceEncoder(tiny.write_sentence_encoder(tmp_path, dtype))
    expected = [
        reference_bert(tiny.bert_tensors(), [1, *ids, 2]) for ids in ([3, 6], [5, 0, 8, 8], [])
    ]
    np.testing.assert_allclose(
        encoder.embed(["Red apple", "blue zebra sea sea", ""]), expected, atol=tolerance
    )


def test_a_long_text_is_pooled_and_not_cut_short(sentence_encoder):
    first, second = "red apple " * 7, "blue sea " * 7
    parts, (whole,) = np.split(
        SentenceEncoder(sentence_encoder).embed([first, second, first + second]), [2]
    )
    np.testing.assert_allclose(
        whole, parts.sum(axis=0) / np.linalg.norm(parts.sum(axis=0)), atol=1e-5
    )


def test_relative_positions_fall_into_mpnets_buckets():
    assert bert._buckets(200, 32)[[0, 7, 8, 16, 199], 0].tolist() == [0, 7, 8, 10, 15]
    assert bert._buckets(200, 32)[0, [1, 199]].tolist() == [17, 31]


@pytest.mark.parametrize("foreign", ["Wo bleibt meine Karte", "我的卡在哪里", "Где моя карта"])
def test_other_languages_get_another_encoder_or_a_warning(foreign, caplog, monkeypatch):
    monkeypatch.setattr(sentences, "MULTILINGUAL", "multilingual")
    english = tiny.sentences()
    mixed = [*english, *(f"{foreign} {at}" for at in range(4))]
    assert sentences.suited_to(english, None) == sentences.ENGLISH
    assert sentences.suited_to(mixed, None) == "multilingual"
    assert sentences.suited_to(mixed, sentences.ENGLISH) == sentences.ENGLISH
    assert "not English" in caplog.text


def test_a_model_of_another_kind_is_told_what_is_supported(tmp_path, sentence_encoder):
    with pytest.raises(InputError, match=r"it is a bert.*SigLIP and ResNet on pictures"):
        load(sentence_encoder, 16)
    (tmp_path / "config.json").write_text('{"model_type": "t5"}')
    with pytest.raises(InputError, match=r"it is a t5.*DistilBERT on texts"):
        SentenceEncoder(str(tmp_path))
