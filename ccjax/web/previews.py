"""Pictures and loops that any browser shows, whatever format the items have."""

import collections
import io
import itertools
import threading
from collections.abc import Sequence
from concurrent.futures import Future

import numpy as np
from PIL import Image, ImageOps

from ccjax.data import Collection, folders, images, stills, videos

SIDES = {"small": 160, "tile": 240, "large": 900}
_CLIP_SIDE, _CLIP_FRAMES, _CLIP_SECONDS = 288, 40, 4
_LEAST_SIDE = 96
_TENSOR_FRAME_MS = 350
_MOST_BYTES = 200_000_000


class Previews:
    """Encodes items on demand, each once, and keeps the most recent in memory.

    A loop is an animated WebP, which plays at once and needs no codec or permission. Everything
    is encoded afresh from pixels, so no byte of a source file ever reaches the browser.
    """

    def __init__(self, collection: Collection) -> None:
        self._collection, self._files = collection, collection.files
        self._pixels = stills.pixels(collection)
        self._cache: collections.OrderedDict[tuple[int, str], Future[bytes]] = (
            collections.OrderedDict()
        )
        self._n_bytes = 0
        self._lock = threading.Lock()

    def is_clip(self, item: int) -> bool:
        """Whether the item's large preview moves."""
        if self._files and (file := self._files[item]):
            return folders.is_video(file)
        return self._pixels is not None and self._pixels.shape[1] > 1

    def encode(self, item: int, size: str) -> bytes:
        """A JPEG or WebP of an item, at one of `SIDES`."""
        with self._lock:
            mine: Future[bytes] = Future()
            result = self._cache.setdefault((item, size), mine)
            self._cache.move_to_end((item, size))
        if result is mine:
            try:
                mine.set_result(self._render(item, size))
            except Exception as error:  # Others may be waiting for this result.
                mine.set_exception(error)
            self._account(item, size)
        return result.result()

    def _account(self, item: int, size: str) -> None:
        with self._lock:
            if self._cache[item, size].exception():
                del self._cache[item, size]
                return
            self._n_bytes += len(self._cache[item, size].result())
            while self._n_bytes > _MOST_BYTES and next(iter(self._cache.values())).done():
                self._n_bytes -= len(self._cache.popitem(last=False)[1].result())

    def _render(self, item: int, size: str) -> bytes:
        file, side = self._files and self._files[item], SIDES[size]
        # A tile plays the frames that are already decoded, since a screen shows many at once.
        if size == "tile" and self._pixels is not None:
            file = None
        if size == "small" or not (file or self.is_clip(item)):
            return _still(stills.still(self._collection, item, side), side)
        if not file:
            assert self._pixels is not None
            frames = (Image.fromarray(np.ascontiguousarray(frame)) for frame in self._pixels[item])
            return _loop([_fitted(frame, _CLIP_SIDE) for frame in frames], _TENSOR_FRAME_MS)
        if not folders.is_video(file):
            return _still(images.read_image(file, side), side)
        clip = videos.read_video(file, _CLIP_FRAMES, _CLIP_SIDE, _CLIP_SECONDS)
        return _loop(clip.frames, 1000 * clip.seconds / _CLIP_FRAMES)


def content_type(content: bytes) -> str:
    """The media type of what `encode` returned."""
    return "image/webp" if content.startswith(b"RIFF") else "image/jpeg"


def _fitted(image: Image.Image, side: int) -> Image.Image:
    """No larger than needed, and no smaller than a browser can enlarge without streaks."""
    if max(image.size) < _LEAST_SIDE:
        return ImageOps.contain(image, (_LEAST_SIDE, _LEAST_SIDE))
    image.thumbnail((side * 3 // 2, side), Image.Resampling.BICUBIC)
    return image


def _still(image: Image.Image, side: int) -> bytes:
    content = io.BytesIO()
    _fitted(image, side).save(content, "JPEG", quality=90, subsampling=0)
    return content.getvalue()


def _loop(frames: Sequence[Image.Image], milliseconds: float) -> bytes:
    runs = [list(run) for _, run in itertools.groupby(frames, id)]
    first, *rest = (run[0] for run in runs)
    durations = [max(20, round(len(run) * milliseconds)) for run in runs]
    content = io.BytesIO()
    options = {"duration": durations if rest else 0, "quality": 75, "method": 0, "kmax": 1}
    first.save(content, "WEBP", save_all=True, append_images=rest, **options)
    return content.getvalue()
