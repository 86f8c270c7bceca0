"""Every setting with its default, and the ways to change them: config files and overrides."""

import difflib
import runpy
from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from ccjax.base import limits
from ccjax.base.errors import InputError

DEPTHS = ("off", "stages", "head", "last", "full", "auto")
IMAGE_SIZE = 168


def get_config() -> ConfigDict:
    """The defaults. The result is locked, so that a mistyped key fails."""
    config = ConfigDict()
    config.n_clusters = placeholder(int)  # None: find out how many.
    config.kinds = ()
    config.budget = 200
    config.seed = 0

    config.method = "default"
    config.selector = placeholder(str)  # None, here and below: the method's choice.
    config.clusterer = placeholder(str)
    config.learner = placeholder(str)
    config.cycle = placeholder(int)

    config.data = data = ConfigDict()
    data.source = placeholder(str)
    data.id_column = placeholder(str)
    data.label_column = placeholder(str)
    data.ignore_columns = ()
    data.column_types = ()
    data.header_row = placeholder(int)
    data.sheet = placeholder(str)
    data.text_encoding = placeholder(str)
    data.n_frames = 4

    config.encoder = encoder = ConfigDict()
    encoder.name = "auto"
    encoder.image_size = IMAGE_SIZE
    encoder.motion = placeholder(bool)  # None: for clips.

    config.learn = learn = ConfigDict()
    learn.depth = "auto"
    learn.loss = placeholder(str)
    learn.early_share = 0.3
    learn.least_answers = 100
    learn.steps = placeholder(int)  # None: by the hardware and the number of items.
    learn.batch_size = 32
    learn.learning_rate = 5e-4
    learn.margin = 0.5
    learn.belief_share = 0.5
    learn.frozen_share = 0.5
    learn.held_out_share = 0.2
    return config.lock()


class Method(NamedTuple):
    """The parts of the loop that a method's name stands for, each a name or a function.

    Attributes:
      selector: What chooses the questions.
      clusterer: What turns features and answers into clusters.
      learner: A learner of `ccjax.methods`; None fine-tunes as the `learn` settings say.
      loss: What fine-tuning minimises.
      cycle: Answers between refits; None refits each time their count has grown by 40%.
      mixed: Whether a comparison lets it show screens and ask for class labels.
    """

    selector: Any = "default"
    clusterer: Any = "default"
    learner: Any = None
    loss: str = "centre"
    cycle: int | None = None
    mixed: bool = False


METHODS = {
    "default": Method(),
    "thesis": Method("nearest_furthest", "kmedoids", loss="triplet", cycle=20),
    "thesis_published": Method("clk", "kmedoids_alternate", loss="triplet", cycle=20),
    "siamese": Method("random", "plain_kmeans", learner="siamese", cycle=20),
    "npu": Method("npu", "mpckmeans", learner="off"),
    "minmax": Method("minmax", "pckmeans", learner="off"),
    "explore_consolidate": Method("explore_consolidate", "pckmeans", learner="off"),
    "pckmeans": Method("explore_consolidate", "pckmeans", learner="off"),
    "mpckmeans": Method("random", "mpckmeans", learner="off"),
    "labels": Method("margin", "logistic", learner="off", mixed=True),
}


def method_of(config: ConfigDict) -> Method:
    """The parts that `config` asks for. A name not in `METHODS` is taken for a clusterer's."""
    method = METHODS.get(config.method, Method(clusterer=config.method))
    chosen = {key: config[key] for key in ("selector", "clusterer", "learner", "cycle")}
    chosen["loss"] = config.learn.loss
    return method._replace(**{key: part for key, part in chosen.items() if part is not None})


def source_of(config: ConfigDict) -> str:
    """The data that a config names."""
    if config.data.source is None:
        raise InputError("No data was given. Add --config.data.source=PATH.")
    return config.data.source


def flatten(config: ConfigDict) -> dict[str, Any]:
    """The settings by dotted key."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, ConfigDict):
            flat |= {f"{key}.{inner}": leaf for inner, leaf in flatten(value).items()}
        else:
            flat[key] = value
    return flat


def read(path: str | Path) -> ConfigDict:
    """Runs a config file and returns what its `get_config()` gives."""
    path = Path(path)
    if not path.is_file():
        close = difflib.get_close_matches(str(path), map(str, path.parent.glob("*.py")), n=1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise InputError(f"There is no config file {path}.{hint}")
    config = get_config()
    try:
        names = runpy.run_path(str(path))
        if "get_config" not in names:
            raise InputError("it does not define get_config().")
        config.update(ConfigDict(names["get_config"]()).to_dict())
    except Exception as error:  # The file is the user's own code, so anything can come of it.
        raise InputError(f"The config file {path} failed: {error}") from error
    return config


def override(config: ConfigDict, key: str, text: str) -> None:
    """Sets the dotted `key` to the value that `text` spells on a command line."""
    section, _, name = key.rpartition(".")
    holder = config[section] if section else config
    kind = holder.get_type(name)
    if text == "None" and get_config()[key] is None:
        holder[name] = None
    elif kind is bool:
        if text.lower() not in ("true", "false"):
            raise InputError(f"{key} must be True or False, not {text!r}.")
        holder[name] = text.lower() == "true"
    elif kind is tuple:
        holder[name] = tuple(part.strip() for part in text.split(",") if part.strip())
    else:
        try:
            holder[name] = kind(text)
        except ValueError:
            wanted = "a whole number" if kind is int else "a number"
            raise InputError(f"{key} must be {wanted}, not {text!r}.") from None


# The least and the greatest value that each numeric setting may take.
_RANGES = {
    "n_clusters": (1, limits.CLUSTERS),
    "budget": (0, 10**9),
    "seed": (0, 2**32 - 1),
    "cycle": (1, 10**9),
    "data.header_row": (0, limits.ITEMS),
    "data.n_frames": (1, limits.N_FRAMES),
    "encoder.image_size": (14, limits.IMAGE_SIZE),
    "learn.early_share": (0, 0.9),
    "learn.least_answers": (0, 10**9),
    "learn.steps": (1, 10**6),
    "learn.batch_size": (4, 256),
    "learn.learning_rate": (0, 10**6),
    "learn.margin": (0, 100),
    "learn.belief_share": (0, 0.9),
    "learn.frozen_share": (0, 0.9),
    "learn.held_out_share": (0, 0.5),
}


def check(config: ConfigDict) -> None:
    """Refuses impossible settings, before any slow work has been done with them."""
    for key, (least, most) in _RANGES.items():
        if config[key] is not None and not least <= config[key] <= most:
            raise InputError(f"{key} must be between {least} and {most:,}, not {config[key]}.")
    if config.learn.depth not in DEPTHS:
        raise InputError(
            f"learn.depth must be one of {', '.join(DEPTHS)}, not {config.learn.depth!r}."
        )
