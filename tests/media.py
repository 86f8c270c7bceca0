"""Draws the images and clips that tests sort."""

from fractions import Fraction

import av
import numpy as np


def write_clip(path, frames, *, times=None, codec="libx264", rotation=0, options=None, gop=250):
    """Encodes (H, W, 3) uint8 frames, shown at `times` in tenths of a second."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options or {}) as container:
        stream = container.add_stream(codec, rate=10)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.gop_size = gop
        if rotation:
            stream.set_display_rotation(rotation)
        for pixels, time in zip(frames, times or range(len(frames)), strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def greys(levels):
    return [np.full((32, 48, 3), level, np.uint8) for level in levels]
