"""One picture that stands for an item, from its frames or else from its file."""

import numpy as np
from PIL import Image

from ccjax.data import folders, images, videos
from ccjax.data.collection import Collection


def pixels(collection: Collection) -> np.ndarray | None:
    """The (n, T, H, W, 3) uint8 array that shows the items, if there is one."""
    return collection.pictures if collection.frames is None else collection.frames


def exists(collection: Collection, item: int) -> bool:
    """Whether `still` has anything to show."""
    return pixels(collection) is not None or bool(
        not collection.texts and collection.files and collection.files[item]
    )


def still(collection: Collection, item: int, short_side: int) -> Image.Image:
    """The item's middle frame. A file's may be shrunk as far as `short_side`."""
    if (frames := pixels(collection)) is not None:
        return Image.fromarray(np.ascontiguousarray(frames[item][len(frames[item]) // 2]))
    file = collection.files and collection.files[item]
    assert file
    if folders.is_video(file):
        return videos.read_video(file, 1, short_side).frames[0]
    return images.read_image(file, short_side)
