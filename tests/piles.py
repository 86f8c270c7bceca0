"""Small collections of three plain kinds, for the tests of saved work and of the page."""

import numpy as np
from PIL import Image

from tests.media import write_clip

COLOURS = np.array([[220, 40, 40], [40, 200, 60], [50, 70, 230]])


def rows(n=36, seed=0):
    """Lines of `x,y`. Row r is of kind r % 3."""
    centres = np.array([[0, 0], [10, 0], [0, 10]])[np.arange(n) % 3]
    return [
        f"{x:.4f},{y:.4f}" for x, y in centres + np.random.default_rng(seed).normal(size=(n, 2))
    ]


def write_table(path, lines=None, header="x,y"):
    path.write_text("\n".join([header, *(rows() if lines is None else lines)]) + "\n", "utf-8")
    return path


def write_media(folder, n=36, clips=False, seed=0):
    """Files whose sorted position p is of kind p % 3."""
    folder.mkdir(exist_ok=True)
    rng = np.random.default_rng(seed)
    for at in range(n):
        frames = (COLOURS[at % 3] + rng.normal(0, 8, 3) + rng.normal(0, 8, (3, 32, 32, 3))).clip(
            0, 255
        )
        if clips:
            write_clip(folder / f"{at:02}.avi", list(frames.astype(np.uint8)), codec="mpeg4")
        else:
            Image.fromarray(frames[0].astype(np.uint8)).save(folder / f"{at:02}.png")
    return folder


def answer(session, count):
    """Answers truthfully, and returns the pairs."""
    asked = []
    while len(asked) < count and (pair := session.ask()):
        session.tell(*pair, pair[0] % 3 == pair[1] % 3)
        asked.append(pair)
    return asked


def said(session):
    """The answers in force as `(i, j, same)`."""
    return [entry.answer[:3] for entry in session.overview().entries]
