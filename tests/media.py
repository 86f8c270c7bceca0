"""Draws the images and clips that tests sort."""

import base64
import struct
from fractions import Fraction

import av
import numpy as np

# A square of grey level 100. The HEIC library that ccjax installs cannot write one.
GREY_HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAVZtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAA"
    "AAAAAAAAACJpbG9jAAAAAERAAAEAAQAAAAABegABAAAAAAAAABYAAAAjaWluZgAAAAAAAQAAABVpbmZlAgAAAAABAABo"
    "dmMxAAAAAA5waXRtAAAAAAABAAAA1mlwcnAAAAC3aXBjbwAAAHhodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEA"
    "GEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQArQgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbqSSmubgIaDAgAAAMAyAAA"
    "AwAIQGIAAQAHRAHBcrAiQAAAABNjb2xybmNseAABAA0ABoAAAAAUaXNwZQAAAAAAAABAAAAAQAAAABBwaXhpAAAAAAMI"
    "CAgAAAAXaXBtYQAAAAAAAAABAAEEgQIDBAAAAB5tZGF0AAAAEigBrxOA5shoU//+y0x5Rho5gA=="
)


def write_clip(path, frames, *, times=None, codec="libx264", matrix=None, options=None, gop=250):
    """Encodes (H, W, 3) uint8 frames, shown at `times` in tenths of a second.

    An MP4's `matrix` (a, b, c, d) has a player show the point (x, y) at (ax + cy, bx + dy).
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options or {}) as container:
        stream = container.add_stream(codec, rate=10)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.gop_size = gop
        for pixels, time in zip(frames, times or range(len(frames)), strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    if matrix:
        content, (a, b, c, d) = bytearray(path.read_bytes()), (entry << 16 for entry in matrix)
        struct.pack_into(">5i", content, content.index(b"tkhd") + 44, a, b, 0, c, d)
        path.write_bytes(content)


def greys(levels):
    return [np.full((32, 48, 3), level, np.uint8) for level in levels]
