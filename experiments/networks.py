"""The open questions of Liu's thesis that need clips: a smaller network, and cropping to motion.

    python -m experiments.networks --config.source=CLIPS --workdir DIR

CLIPS has a folder of videos per class. The features are frozen, so that only they differ.
"""

import dataclasses
import functools

import numpy as np
from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder
from PIL import Image
from scipy import ndimage

import ccjax
from ccjax import data
from ccjax.data.collection import digest
from experiments import cycles, runner


def get_config(quick: bool) -> ConfigDict:
    config = ConfigDict()
    config.source = placeholder(str)
    config.n_classes = 10
    config.n_seeds = 1 if quick else 10
    config.n_cycles = 2 if quick else 20
    config.cycle = 6 if quick else 20
    config.small, config.large = "resnet18", "resnet50"
    config.image_size = 16 if quick else 96
    config.n_frames = 4  # Motion is found in these; every second one is embedded.
    config.crop = 4 / 7  # Of the frame's side.
    return config


def busiest_window(clip: np.ndarray, side: int) -> tuple[int, int]:
    """The top and left of the square in which frames (T, H, W, 3) change most."""
    motion = np.abs(np.diff(clip.mean(axis=-1), axis=0)).sum(axis=0)
    if not motion.any():
        return centre_window(clip, side)
    totals = ndimage.uniform_filter(motion, side, origin=-(side // 2))
    totals = totals[: motion.shape[0] - side + 1, : motion.shape[1] - side + 1]
    top, left = np.unravel_index(totals.argmax(), totals.shape)
    return int(top), int(left)


def centre_window(clip: np.ndarray, side: int) -> tuple[int, int]:
    return (clip.shape[1] - side) // 2, (clip.shape[2] - side) // 2


def view(clip: np.ndarray, kind: str, config: ConfigDict) -> np.ndarray:
    """Every second frame at the network's size: "whole", or cropped to "centre" or "motion"."""
    side = round(min(clip.shape[1:3]) * (1 if kind == "whole" else config.crop))
    top, left = (busiest_window if kind == "motion" else centre_window)(clip, side)
    box, size = (left, top, left + side, top + side), (config.image_size,) * 2
    return np.stack([Image.fromarray(frame).resize(size, box=box) for frame in clip[::2]])


def experiment(config: ConfigDict, bench: runner.Bench) -> None:
    # Decoded so large that a crop need not be enlarged.
    size = round(config.image_size / config.crop)
    clips = cycles.load(config.source, quick=False, image_size=size, n_frames=config.n_frames)
    if clips.frames is None:
        raise ccjax.InputError(f"{config.source} holds features, and this experiment needs clips.")
    clips = cycles.first_classes(clips, config.n_classes)
    checkpoints = range(0, config.n_cycles * config.cycle + 1, 2 * config.cycle)

    @functools.cache
    def viewed(kind: str) -> data.Collection:
        frames = np.stack([view(clip, kind, config) for clip in clips.frames])
        return dataclasses.replace(clips, frames=frames, fingerprints=list(map(digest, frames)))

    def trial(network: str, kind: str, default: bool, seed: int) -> runner.Run:
        settings = cycles.base_config(quick=False)
        settings.encoder.name, settings.encoder.image_size = config[network], config.image_size
        chosen = cycles.Trial(viewed(kind), settings, checkpoints, cycle=config.cycle)
        return (chosen.default_method() if default else chosen)(seed)

    conditions = {
        "small network": ("small", "whole", False),
        "large network": ("large", "whole", False),
        "cropped to the centre": ("small", "centre", False),
        "cropped to motion": ("small", "motion", False),
        "default method, small network": ("small", "whole", True),
    }
    for name, arguments in conditions.items():
        bench.run(name, functools.partial(trial, *arguments))
    small, large, centre, motion, default = conditions
    figure, axes = runner.panels(1, 2)
    bench.plot(axes[0], "Network size", [small, large, default], "purity")
    bench.plot(axes[1], "Cropping", [small, centre, motion, default], "purity")
    bench.finish(figure)


if __name__ == "__main__":
    runner.main(get_config, experiment)
