"""Decodes a still image as a viewer would show it."""

import functools
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ccjax.base import limits
from ccjax.base.errors import InputError

# Pillow goes by content, and would hand a PostScript file named .jpg to Ghostscript.
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "HEIF", "BMP", "TIFF", "PPM")


def read_image(path: Path, short_side: int) -> Image.Image:
    """An upright RGB image, which may be shrunk as far as `short_side` where that saves time.

    Raises:
      InputError: The file cannot be decoded; the message gives the reason alone.
    """
    try:
        with Image.open(path, formats=_formats()) as image:
            limits.check(image.width * image.height, limits.IMAGE_PIXELS, "pixels")
            image.draft(None, (short_side, short_side))
            return _to_rgb(ImageOps.exif_transpose(image))
    except Image.UnidentifiedImageError as error:
        raise InputError("not an image" if path.stat().st_size else "the file is empty") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise InputError(str(error)) from error
    except Image.DecompressionBombError as error:
        raise InputError(f"Too many pixels: the limit is {limits.IMAGE_PIXELS:,}.") from error


def centre_square(image: Image.Image, size: int) -> np.ndarray:
    """(size, size, 3) uint8: the largest central square, resized."""
    side = min(image.size)
    left, top = (image.width - side) / 2, (image.height - side) / 2
    box = (left, top, left + side, top + side)
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC, box, reducing_gap=3))


@functools.cache
def _formats() -> tuple[str, ...]:
    import pillow_heif

    pillow_heif.register_heif_opener()
    Image.init()
    if Image.MAX_IMAGE_PIXELS:  # Pillow's own limit is below what today's phones take.
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limits.IMAGE_PIXELS)
    return tuple(name for name in _FORMATS if name in Image.OPEN)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow's conversion would clip these at 255.
        pixels = np.nan_to_num(np.asarray(image, np.float32))
        whites = (65535,) if image.mode.startswith("I;16") else (1, 255, 65535)
        white = next((white for white in whites if pixels.max() <= white), pixels.max())
        image = Image.fromarray(np.rint(pixels.clip(0) * (255 / white)).astype(np.uint8))
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    return image.convert("RGB")
