"""Decodes a still image as a viewer would show it."""

import functools
import io
import logging
import math
import re
import threading
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageFile

from ccjax.base import limits
from ccjax.base.errors import InputError

logger = logging.getLogger(__name__)

RAW_SUFFIXES = (
    *(".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".raf", ".orf", ".rw2"),
    *(".rwl", ".pef", ".srw", ".3fr", ".iiq"),
)
# Pillow goes by content, and would hand a PostScript file named .jpg to Ghostscript.
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "HEIF", "BMP", "TIFF", "PPM", "JPEG2000")
_TURNS = {
    "2": Image.Transpose.FLIP_LEFT_RIGHT,
    "3": Image.Transpose.ROTATE_180,
    "4": Image.Transpose.FLIP_TOP_BOTTOM,
    "5": Image.Transpose.TRANSPOSE,
    "6": Image.Transpose.ROTATE_270,
    "7": Image.Transpose.TRANSVERSE,
    "8": Image.Transpose.ROTATE_90,
}
_Decoded = tuple[Image.Image, Image.Transpose | None]  # And what makes it upright.


class _Leniency(threading.local):
    """Stands in for Pillow's one switch for damaged files, so that each thread has its own."""

    is_on = bool(ImageFile.LOAD_TRUNCATED_IMAGES)

    def __bool__(self) -> bool:
        return self.is_on


_leniency = _Leniency()


def read_image(path: Path, short_side: int) -> Image.Image:
    """An upright RGB image, which may be shrunk as far as `short_side` where that saves time.

    Raises:
      InputError: The file cannot be decoded; the message gives the reason alone.
    """
    try:
        if path.suffix.lower() in RAW_SUFFIXES:
            return _develop(path, short_side)
        try:
            picture, turn = _decode(path, short_side)
        except (OSError, SyntaxError, ValueError) as damage:
            if isinstance(damage, InputError):
                raise
            picture, turn = _salvage(path, short_side, is_cut="truncated" in str(damage).lower())
        return picture if turn is None else picture.transpose(turn)
    except Image.UnidentifiedImageError as error:
        raise InputError("not an image" if path.stat().st_size else "the file is empty") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"Too many pixels: the limit is {limits.IMAGE_PIXELS:,}.") from error
    except Exception as error:  # Decoders raise all kinds, and no file may stop a folder.
        raise InputError(str(error) or type(error).__name__) from error


def centre_square(image: Image.Image, size: int) -> np.ndarray:
    """(size, size, 3) uint8: the largest central square, resized."""
    side = min(image.size)
    left, top = (image.width - side) / 2, (image.height - side) / 2
    box = (left, top, left + side, top + side)
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC, box, reducing_gap=3))


@functools.cache
def _formats() -> tuple[str, ...]:
    import pi_heif

    pi_heif.register_heif_opener()
    Image.init()
    if Image.MAX_IMAGE_PIXELS:  # Pillow's own limit is below what today's phones take.
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limits.IMAGE_PIXELS)
    return tuple(name for name in _FORMATS if name in Image.OPEN)


def _decode(file: Path | io.BytesIO, short_side: int) -> _Decoded:
    with Image.open(file, formats=_formats()) as image:
        limits.check(image.width * image.height, limits.IMAGE_PIXELS, "pixels")
        image.draft(None, (short_side, short_side))
        is_deep_colour = any(re.search(r"RGB[AX]?;16", str(tile.args)) for tile in image.tile)
        picture = _thinned(image, short_side)
        if is_deep_colour:
            high, low = np.asarray(picture), np.asarray(_low_bytes(file, short_side))
            colours = _to_8_bits(256.0 * high[..., :3] + low[..., :3])
            picture = Image.fromarray(np.dstack([colours, high[..., 3:]]))
        elif picture.mode.startswith(("I", "F")):  # Pillow's conversion would clip these at 255.
            picture = Image.fromarray(_to_8_bits(np.asarray(picture, np.float32)))
        return _on_a_ground(picture), _turn(image)


def _salvage(path: Path, short_side: int, is_cut: bool) -> _Decoded:
    """Decodes what it can of a file that is cut short, or whose metadata is broken."""
    file, tags = _without_metadata(path)
    ImageFile.LOAD_TRUNCATED_IMAGES, _leniency.is_on = _leniency, True  # type: ignore[assignment]
    try:
        picture, turn = _decode(file, short_side)
    finally:
        del _leniency.is_on
    below_first_block = np.asarray(picture)[16:]
    if is_cut and below_first_block.size and (below_first_block == below_first_block[0, 0]).all():
        raise InputError("it is cut short, and nothing of it shows")
    logger.warning("%s is damaged; using what shows of it.", path.name)
    picture.info = {"exif": tags}
    return picture, _turn(picture.copy()) if tags else turn


def _without_metadata(path: Path) -> tuple[Path | io.BytesIO, bytes]:
    """A JPEG without the segments that Pillow would parse before it opens it, and its EXIF."""
    with path.open("rb") as file:
        kept, tags = file.read(2), b""
        if kept != b"\xff\xd8":
            return path, b""
        # Up to the start of the scan, each segment is a marker, a length and a body.
        while len(head := file.read(4)) == 4 and head[0] == 0xFF and head[1] != 0xDA:
            body = file.read(max(int.from_bytes(head[2:]) - 2, 0))
            tags = tags or (body if body.startswith(b"Exif") else b"")
            names_the_colours = body.startswith(b"Adobe") and len(body) >= 12
            if head[1] < 0xE0 or names_the_colours:
                kept += head + body
        return io.BytesIO(kept + head + file.read()), tags


def _develop(path: Path, short_side: int) -> Image.Image:
    """A camera's raw file, at half its size, which spares the slow interpolation of colours."""
    import rawpy

    with path.open("rb") as file, rawpy.imread(file) as raw:
        limits.check(raw.sizes.width * raw.sizes.height, limits.IMAGE_PIXELS, "pixels")
        pixels = raw.postprocess(half_size=True, use_camera_wb=True)
    return _thinned(Image.fromarray(pixels.squeeze()), short_side).convert("RGB")


def _thinned(image: Image.Image, short_side: int) -> Image.Image:
    """The pixels, of which a huge image keeps enough to average, so that later copies are small."""
    image.load()
    step = min(math.isqrt(image.width * image.height) // 2048, min(image.size) // (4 * short_side))
    size = (image.width // step, image.height // step) if step > 1 else None
    return image.resize(size, Image.Resampling.NEAREST) if size else image


def _low_bytes(file: Path | io.BytesIO, short_side: int) -> Image.Image:
    """Pillow keeps the high byte of 16-bit colour. Told the other byte order, it keeps the low."""

    def swapped(args: Any) -> Any:
        if not isinstance(args, str):
            return (swapped(args[0]), *args[1:])
        return args[:-1] + ("L" if args.endswith("B") else "B")

    with Image.open(file, formats=_formats()) as image:
        image.tile = [tile._replace(args=swapped(tile.args)) for tile in image.tile]
        return _thinned(image, short_side)


def _to_8_bits(pixels: np.ndarray) -> np.ndarray:
    """Spreads the range that the pixels use, since a file may have more bits than its sensor."""
    finite = pixels[np.isfinite(pixels)]
    low, high = np.quantile(finite, [0.0005, 0.9995]) if finite.size else (0, 0)
    high = high if high > low else finite.max(initial=low)
    # Pictures of one camera stay comparable if white is the top of its 10, 12 or 14 bits.
    black, white = 0, 1 if high <= 1 else 4 ** np.ceil(np.log2(high + 1) / 2) - 1
    if high > low and (low < 0 or high - low < white / 16):
        black, white = low, high
    shares = (np.nan_to_num(pixels, nan=black).clip(black, white) - black) / (white - black)
    return np.rint(255 * shares).astype(np.uint8)


def _on_a_ground(image: Image.Image) -> Image.Image:
    """RGB. What is transparent becomes white, or grey where white would hide the shape."""
    if not image.has_transparency_data:
        return image.convert("RGB")
    image = image.convert("RGBA")
    cover, light = np.asarray(image.getchannel("A")), np.asarray(image.convert("L")) > 224
    if not cover.any():  # Some programs write an alpha channel and never fill it.
        return image.convert("RGB")
    ground = "dimgrey" if 3 * cover[light].sum() > cover.sum() else "white"
    return Image.alpha_composite(Image.new("RGBA", image.size, ground), image).convert("RGB")


def _turn(image: Image.Image) -> Image.Transpose | None:
    """What makes a photo upright. Only that tag is read, since others may be malformed."""
    try:
        digits = re.findall(r"\d", str(image.getexif().get(ExifTags.Base.Orientation)))
    except Exception:
        return None
    return _TURNS.get(digits[0]) if digits else None
