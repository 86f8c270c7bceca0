"""Samples a clip's frames by time, going by its packets and never by its header."""

import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ccjax.base import limits
from ccjax.base.errors import InputError

logger = logging.getLogger(__name__)

# FFmpeg goes by content, and would follow a playlist named .mp4 to other files or hosts.
_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,avi,matroska,mpeg,mpegvideo,mpegts,asf,flv,ogg,gif,h264,hevc,m4v,"
    "mxf,dv,dhav,rm,mjpeg,jpeg_pipe,yuv4mpegpipe",
}


class Clip(NamedTuple):
    """Upright RGB frames, evenly spread over a stretch of `seconds`."""

    frames: list[Image.Image]
    seconds: float


class _Timeline(NamedTuple):
    """The packets in decoding order. Times are in units of `tick` seconds."""

    times: np.ndarray
    is_key: np.ndarray
    is_shown: np.ndarray
    tick: float


def read_video(path: Path, n_frames: int, short_side: int, max_seconds: float = np.inf) -> Clip:
    """The frames on screen at the middles of `n_frames` equal parts of a clip.

    Args:
      path: The file.
      n_frames: How many frames. A clip with fewer repeats some, as the same objects.
      short_side: Larger frames are shrunk to this.
      max_seconds: A longer clip is cut to its middle.

    Raises:
      InputError: Nothing can be decoded; the message gives the reason alone.
    """
    import av

    try:
        timeline = _read_timeline(path)
        shown = np.flatnonzero(timeline.is_shown)
        shown = shown[np.argsort(timeline.times[shown], kind="stable")]
        times = timeline.times[shown]
        length = times[-1] - times[0] + (np.median(np.diff(times)) if len(times) > 1 else 1)
        span = min(length, max_seconds / timeline.tick)
        moments = times[0] + (length - span) / 2 + (np.arange(n_frames) + 0.5) * span / n_frames
        wanted = shown[np.searchsorted(times, moments, side="right") - 1]
        frames = _decode(path, timeline, wanted, short_side)
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"not a video that plays ({error.strerror})") from error
    except Exception as error:  # No file may stop a folder.
        raise InputError(str(error) or type(error).__name__) from error
    return Clip(frames, float(span * timeline.tick))


def _packets(path: Path) -> Iterator[Any]:
    """The video packets, as far as the file can be read."""
    import av

    # Before version 19, PyAV fails on a title that is not UTF-8 unless it is told otherwise.
    lenient: Any = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    with av.open(str(path.absolute()), options=_OPTIONS, **lenient) as container:
        stream: Any = container.streams.best("video")
        if stream is None or stream.codec_context is None:
            raise InputError("it has no video that can be decoded")
        codec = stream.codec_context
        limits.check(codec.width * codec.height, limits.VIDEO_PIXELS, "pixels in a frame")
        codec.options = {"max_pixels": str(limits.VIDEO_PIXELS)}  # Frames may grow on the way.
        codec.thread_count = 1  # Files are decoded side by side.
        try:
            yield from (packet for packet in container.demux(stream) if packet.size)
        except (av.InvalidDataError, IndexError):  # The latter if a stream began on the way.
            return


def _read_timeline(path: Path) -> _Timeline:
    rows: list[tuple[float, bool, bool]] = []
    tick, frame_seconds = 1.0, 1.0
    for packet in _packets(path):
        if not rows:
            tick = float(packet.time_base)
            frame_seconds = 1 / float(packet.stream.guessed_rate or 25)
        if packet.is_corrupt:
            logger.warning("%s is damaged; using the part that plays.", path.name)
        shows = not (packet.is_discard or packet.is_corrupt)
        rows.append((np.nan if packet.pts is None else packet.pts, packet.is_keyframe, shows))
        limits.check(len(rows), limits.VIDEO_FRAMES, "frames")
    if not any(shows for *_, shows in rows):
        raise InputError("it has no frames")
    times, is_key, is_shown = map(np.array, zip(*rows, strict=True))
    if np.isnan(times).any():
        times, tick = np.arange(len(times)), frame_seconds
    return _Timeline(times.astype(np.int64), is_key, is_shown, tick)


def _decode(path: Path, timeline: _Timeline, wanted: np.ndarray, side: int) -> list[Image.Image]:
    """Decodes only the runs from a keyframe to a wanted packet, without relying on seeking."""
    times = timeline.times
    needed = np.zeros(len(times) + 1, bool)
    for packet in np.unique(wanted):
        keys = np.flatnonzero((timeline.is_key & (times <= times[packet]))[: packet + 1])
        needed[keys[-1] if len(keys) else 0 : packet + 1] = True

    # Each moment takes the nearest frame that decodes, which is its own in a sound file.
    targets, gaps = times[wanted], np.full(len(wanted), np.inf)
    best: list[Any] = [None] * len(wanted)
    for frame, aspect in _decode_runs(path, times, needed):
        gap = np.abs(targets - (frame.pts or 0))
        # Exact hits shrink at once, so that few full-size frames are ever held.
        picture = _upright(frame, aspect, side) if (gap == 0).any() else (frame, aspect)
        for at in np.flatnonzero(gap < gaps):
            best[at], gaps[at] = picture, gap[at]
    if best[0] is None:
        raise InputError("none of its frames can be decoded")
    return [_upright(p[0], p[1], side) if isinstance(p, tuple) else p for p in best]


def _decode_runs(path: Path, times: np.ndarray, needed: np.ndarray) -> Iterator[tuple[Any, float]]:
    """Yields frames with the shape of their pixels."""
    import av

    last = np.flatnonzero(needed)[-1]
    for at, packet in enumerate(_packets(path)):
        if not needed[at]:
            continue
        codec, aspect = packet.stream.codec_context, float(packet.stream.sample_aspect_ratio or 1)
        packet.pts = int(times[at])
        for piece in [packet] if needed[at + 1] else [packet, None]:
            try:
                yield from ((frame, aspect) for frame in codec.decode(piece))
            except av.InvalidDataError:
                continue
        if at == last:
            return
        if not needed[at + 1]:
            codec.flush_buffers()


def _upright(frame: Any, aspect: float, short_side: int) -> Image.Image:
    width, height = frame.width * min(max(aspect, 0.25), 4), frame.height
    shrink = min(1, short_side / min(width, height))
    size = {"width": max(1, round(width * shrink)), "height": max(1, round(height * shrink))}
    pixels = frame.to_ndarray(format="rgb24", interpolation="AREA", threads=1, **size)
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return Image.fromarray(pixels)
    # The rows say where a player puts the x and y axes: a turn, perhaps after a mirror.
    (a, b, _), (c, d, _), _ = np.frombuffer(matrix, np.int32).reshape(3, 3).tolist()
    if a * d < b * c:
        pixels, a, b = pixels[:, ::-1], -a, -b
    return Image.fromarray(pixels).rotate(-round(math.degrees(math.atan2(b, a))), expand=True)
