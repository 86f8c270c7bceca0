import logging
import types

import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from ccjax import ActiveClusterer
from ccjax.base import devices
from ccjax.base.errors import InputError
from ccjax.config import get_config
from ccjax.constraints import Answer, Constraints
from ccjax.data import Collection
from ccjax.learn import FineTuner, effort, train
from ccjax.learn.examples import Examples, known_relations
from ccjax.learn.guard import Probe, verdict
from ccjax.learn.losses import DIFFERENT, SAME, UNKNOWN
from tests.encoders.tiny import dinov2_tensors, tinted_clips, write_encoder

N = 150


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CCJAX_CACHE", str(tmp_path / "cache"))


def settings(encoder="unused", **learn):
    config = get_config()
    config.encoder.name, config.encoder.image_size = encoder, 16
    config.learn.update({"steps": 40, "batch_size": 32, "learning_rate": 1e-2, "frozen_share": 0.0})
    config.learn.update({"least_answers": 0, "loss": "triplet", "early_share": 0.0} | learn)
    return config


def noisy_table(seed=0):
    """Three classes that differ in two quiet columns, beside six loud and useless ones."""
    rng, classes = np.random.default_rng(seed), np.arange(N) % 3
    signal = np.eye(3, 2)[classes] + rng.normal(0, 0.1, (N, 2))
    ids = [str(i) for i in range(N)]
    features = np.hstack([signal, rng.normal(0, 1, (N, 6))])
    return Collection(ids, ids, features=features, classes=classes)


def state_of(features, classes, n_answered=90):
    """What a learner reads of the loop's state, once the first items have been placed."""
    first = {kind: classes.tolist().index(kind) for kind in range(3)}
    answers = [Answer(first[a], first[b], False) for a, b in [(0, 1), (0, 2), (1, 2)]]
    answers += [Answer(i, first[classes[i]], True) for i in range(n_answered)]
    return types.SimpleNamespace(
        features=features,
        constraints=Constraints(len(classes), 3, [a for a in answers if a.i != a.j]),
        clustering=types.SimpleNamespace(labels=classes),
        confidence=np.linspace(1, 0.5, len(classes)),
        key=jax.random.key(0),
        rng=np.random.default_rng(0),
        n_answers=n_answered,
    )


def neighbour_accuracy(features, classes):
    """Over the items that no answer mentions."""
    distances = cdist(features[90:], features[90:]) + np.diag([np.inf] * (len(features) - 90))
    return np.mean(classes[90:][distances.argmin(axis=1)] == classes[90:])


def separation(features, classes):
    """Mean distance between classes over that within them, for items that no answer mentions."""
    distances, same = cdist(features[90:], features[90:]), classes[90:, None] == classes[90:]
    return distances[~same].mean() / distances[same].mean()


@pytest.mark.parametrize("loss", ["triplet", "contrastive"])
def test_a_table_gets_features_that_suit_items_never_asked_about(loss):
    table = noisy_table()
    tuner = FineTuner(table, settings(depth="full", loss=loss, belief_share=0.0))
    learned = tuner(state_of(table.features, table.classes))
    assert tuner.depth == "head"
    assert neighbour_accuracy(table.features, table.classes) < 0.7
    assert neighbour_accuracy(learned, table.classes) > 0.9
    (refit,) = tuner.history
    assert refit.after.triplet_loss < refit.before.triplet_loss / 2


@pytest.mark.parametrize(
    ("family", "depth", "n_frames", "layers"),
    [
        ("resnet", "last", 2, {"top"}),
        ("resnet", "full", 2, {"trunk", "top"}),
        ("dinov2", "last", 1, {"top"}),
        ("dinov2", "full", 1, {"trunk", "top"}),
    ],
)
def test_each_depth_learns_and_its_checkpoint_embeds_new_items(
    tmp_path, family, depth, n_frames, layers
):
    encoder = write_encoder(tmp_path, dinov2_tensors(width=16) if family == "dinov2" else None)
    config = settings(encoder, depth=depth, belief_share=0.0, held_out_share=0.0)
    clips, others = tinted_clips(N, n_frames), tinted_clips(N, n_frames, seed=1)
    tuner = FineTuner(clips, config)
    learned = tuner(state_of(tuner.features(), clips.classes))
    assert set(tuner.variables) == {"shares", "blend", *layers}
    tuner.save(tmp_path / "weights.safetensors")

    config.learn.depth = "off"
    resumed, predictor = FineTuner(clips, config), FineTuner(others, config)
    frozen = predictor.features()
    for loader in (resumed, predictor):
        loader.load(tmp_path / "weights.safetensors")
    assert resumed(state_of(learned, clips.classes)) is None
    np.testing.assert_array_equal(resumed.features(), learned)
    assert separation(predictor.features(), others.classes) > 1.3 * separation(
        frozen, others.classes
    )


def test_auto_learns_only_where_it_is_cheap(tmp_path, monkeypatch):
    def depth(collection, tensors=None):
        return FineTuner(collection, settings(write_encoder(tmp_path, tensors))).depth

    monkeypatch.setattr(devices, "is_cpu", lambda: True)
    assert depth(tinted_clips(), dinov2_tensors(width=16)) == "last"
    assert (depth(tinted_clips()), depth(noisy_table())) == ("stages", "off")
    on_cpu = [effort.choose_steps(n_items, 32) for n_items in (100, 3000, 10**6)]
    assert on_cpu == [60, 93, 120]

    monkeypatch.setattr(devices, "is_cpu", lambda: False)
    assert depth(tinted_clips()) == "full" and effort.choose_steps(100, 32) > on_cpu[0]
    assert depth(tinted_clips(), dinov2_tensors(width=16)) == "last"
    monkeypatch.setattr(effort, "_MOST_FRAMES_EMBEDDED_AGAIN", 10)
    assert depth(tinted_clips()) == "last"
    monkeypatch.setattr(effort, "_MOST_ACTIVATION_BYTES", 1000)
    assert depth(tinted_clips()) == "stages"


@pytest.mark.parametrize("depth", ["stages", "head", "last", "full"])
def test_weighed_stages_come_back_from_a_checkpoint(tmp_path, depth):
    config = settings(write_encoder(tmp_path), depth=depth, early_share=0.9, held_out_share=0.0)
    config.learn.frozen_share, clips = 0.5, tinted_clips(N)
    tuner = FineTuner(clips, config)
    learned = tuner(state_of(tuner.features(), clips.classes))
    assert tuner.variables["shares"][0] > 0 and bool(tuner.history) == (depth != "stages")
    assert learned.var(axis=0).sum() == pytest.approx(1, abs=1e-3)
    tuner.save(tmp_path / "weights.safetensors")
    resumed = FineTuner(clips, config)
    resumed.load(tmp_path / "weights.safetensors")
    np.testing.assert_allclose(resumed.features([5, 3]), learned[[5, 3]], atol=1e-3)


def test_a_checkpoint_without_trained_layers_does_not_fix_the_depth(tmp_path):
    config = settings(write_encoder(tmp_path), depth="stages", early_share=0.9)
    tuner = FineTuner(tinted_clips(N), config)
    tuner(state_of(tuner.features(), tinted_clips(N).classes))
    tuner.save(tmp_path / "weights.safetensors")
    config.learn.depth = "last"
    deeper = FineTuner(tinted_clips(N), config)
    deeper.load(tmp_path / "weights.safetensors")
    assert deeper.depth == "last"
    np.testing.assert_array_equal(deeper.features(), tuner.features())


def test_the_same_state_gives_the_same_features_whatever_the_offset_and_scale():
    table = noisy_table()
    moved = Collection(table.ids, table.ids, features=1e9 + 1e-2 * table.features)
    first, again, far = (
        FineTuner(source, settings(depth="head"))(state_of(source.features, table.classes))
        for source in (table, table, moved)
    )
    np.testing.assert_array_equal(first, again)
    assert neighbour_accuracy(far, table.classes) > 0.9


def test_held_out_items_are_never_trained_on():
    table, rng = noisy_table(), np.random.default_rng(0)
    withheld = rng.random(N) < 0.3
    examples = Examples(state_of(table.features, table.classes, 60), withheld, 0.5, rng)
    drawn = np.concatenate([examples.draw(32)[0] for _ in range(50)])
    assert not withheld[drawn].any()
    assert set(drawn) == {*examples.answered, *examples.believed} and drawn.max() >= 60
    assert set(examples.held_out_answered) == set(np.flatnonzero(withheld[:60]))


def test_relations_are_the_answers_and_what_follows_from_them():
    constraints = Constraints(
        5, None, [Answer(0, 1, True), Answer(1, 2, False), Answer(3, 2, False)]
    )
    relations = known_relations(constraints, np.array([0]), np.arange(1, 5))
    assert relations.tolist() == [[SAME, DIFFERENT, UNKNOWN, UNKNOWN]]


@pytest.mark.parametrize("seed", range(8))
def test_the_guard_refuses_features_that_predict_held_out_answers_worse(seed):
    table = noisy_table(seed)
    clean = Collection(table.ids, table.ids, features=table.features * ([1] * 2 + [0.1] * 6))
    state = state_of(clean.features, table.classes, 30)
    # Confident and wrong beliefs, which training will follow.
    state.clustering.labels = np.where(np.arange(N) < 30, table.classes, table.features[:, 2] > 0)
    tuner = FineTuner(clean, settings(depth="head", belief_share=0.9, learning_rate=0.1))
    assert tuner(state) is None
    assert tuner.history[-1].outcome == "worse" and not tuner.variables


def test_the_verdict_names_each_way_to_fail():
    table, rng = noisy_table(), np.random.default_rng(0)
    state = state_of(table.features, table.classes, 30)
    examples = Examples(state, np.arange(N) % 5 == 4, 0.5, rng)
    probe = Probe(examples, rng)
    good = table.features[probe.items, :2]

    def judged(features):
        return verdict(probe.mark(good, 0.5), probe.mark(features, 0.5))

    assert judged(5 - 2 * good) == "kept"
    assert judged(1e-5 * good) == "collapsed"
    assert judged(good * (np.arange(len(good)) < 3)[:, None]) == "collapsed"
    assert judged(1e5 * good) == judged(np.nan * good) == "diverged"
    for sort in (examples.held_out_answered, examples.held_out_believed):
        assert judged(np.where(np.isin(probe.items, sort)[:, None], good[:, ::-1], good)) == "worse"


def test_frozen_features_keep_their_share_beside_the_learned_ones():
    table = noisy_table()
    tuner = FineTuner(table, settings(depth="head", frozen_share=0.25))
    features = tuner(state_of(table.features, table.classes))
    np.testing.assert_allclose(
        features[:, :8], features[0, 0] / table.features[0, 0] * table.features
    )
    assert features[:, :8].var(axis=0).sum() / features.var(axis=0).sum() == pytest.approx(
        0.25, abs=0.03
    )


def test_the_centre_loss_falls_and_only_centres_in_use_move(monkeypatch):
    steps, step = [], train.step

    def recorded(*arguments):
        state, loss = step(*arguments)
        steps.append((float(loss), np.array(state.centres)))
        return state, loss

    monkeypatch.setattr(train, "step", recorded)
    table = noisy_table()
    FineTuner(table, settings(depth="head", loss="centre"))(state_of(table.features, table.classes))
    losses, centres = zip(*steps, strict=True)
    assert np.mean(losses[-5:]) < np.mean(losses[:5])
    assert (centres[-1] != centres[0])[:3].all() and not centres[-1][3:].any()


def test_the_loop_takes_a_learner_by_name():
    table = noisy_table()
    clusterer = ActiveClusterer(table.features, 3, learner="triplet")
    answers = state_of(table.features, table.classes, 120).constraints.answers
    clusterer.tell_many(answer[:3] for answer in answers)
    assert separation(clusterer.state.features, table.classes) > separation(
        table.features, table.classes
    )


def test_after_hardest_mining_at_a_high_rate_the_last_good_weights_return(tmp_path, caplog):
    table = noisy_table()
    good = FineTuner(table, settings(depth="head"))
    learned = good(state_of(table.features, table.classes))
    good.save(tmp_path / "weights.safetensors")

    reckless = settings(
        depth="head", loss="hardest_triplet", learning_rate=30.0, held_out_share=0.0
    )
    tuner = FineTuner(table, reckless)
    tuner.load(tmp_path / "weights.safetensors")
    unlearnable = np.random.default_rng(0).permutation(table.classes)
    with caplog.at_level(logging.WARNING):
        assert tuner(state_of(learned, unlearnable)) is None
    assert "last good weights are back" in caplog.text
    np.testing.assert_array_equal(tuner.features(), learned)


def test_nan_is_noticed_and_the_features_stay(monkeypatch, caplog):
    step = train.step
    monkeypatch.setattr(
        train,
        "step",
        lambda recipe, state, batch: step(
            recipe, state, batch._replace(inputs=batch.inputs * np.nan)
        ),
    )
    table = noisy_table()
    tuner = FineTuner(table, settings(depth="head"))
    assert tuner(state_of(table.features, table.classes)) is None
    assert "diverged" in caplog.text
    np.testing.assert_array_equal(tuner.features(), table.features)


@pytest.mark.parametrize("n_answered", [0, 5])
def test_too_few_answers_to_judge_by_mean_no_training(n_answered):
    table = noisy_table()
    tuner = FineTuner(table, settings(depth="head"))
    state = state_of(table.features, table.classes, n_answered)
    assert tuner(state) is None
    state.constraints = Constraints(N)
    assert tuner(state) is None and not tuner.history


def test_training_waits_for_enough_answers():
    table = noisy_table()
    tuner = FineTuner(table, settings(depth="head", least_answers=90))
    assert tuner(state_of(table.features, table.classes, 89)) is None
    assert tuner(state_of(table.features, table.classes, 90)) is not None


def test_weights_for_other_data_and_damaged_files_are_refused(tmp_path):
    table, path = noisy_table(), tmp_path / "weights.safetensors"
    tuner = FineTuner(table, settings(depth="head"))
    tuner.save(path)
    tuner.load(path)
    tuner(state_of(table.features, table.classes))
    tuner.save(path)
    narrower = Collection(table.ids, table.ids, features=table.features[:, :3])
    with pytest.raises(InputError, match="learned on 8 features, but this is 3"):
        FineTuner(narrower, settings()).load(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="Cannot read the learned weights"):
        tuner.load(path)
