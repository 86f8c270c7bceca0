import io
import itertools
import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, ImageFile, PngImagePlugin, TiffImagePlugin

from ccjax import InputError, data
from ccjax.data import images, videos
from tests.media import greys, write_clip

# No turn or mirror leaves this as it is.
SCENE = np.kron([[0, 50, 100], [150, 200, 250]], np.ones((16, 16))).astype(np.uint8)
RGB = np.dstack([SCENE] * 3)


def encode(pixels, kind, **options):
    Image.fromarray(np.ascontiguousarray(pixels)).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@pytest.fixture
def shown(tmp_path):
    def shown(content, name="a.jpg"):
        (tmp_path / name).write_bytes(content)
        return np.asarray(images.read_image(tmp_path / name, 64), float)

    return shown


def assert_scene(pixels, within=3):
    assert pixels.shape == RGB.shape
    assert np.abs(pixels - RGB).mean() < within


def exif(*entries):
    """Tags as (number, type, count, four bytes), after one that turns the picture clockwise."""
    entries = [(0x0112, 3, 1, b"\6\0\0\0"), *entries]
    body = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + body + bytes(4)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "entries",
    [
        [(0x011A, 2, 3, b"72\0\0"), (0x0128, 3, 1, b"\2\0\0\0")],
        [(0x011A, 2, 1, bytes(4)), (0x0128, 2, 2, b"2\0\0\0")],
        [(0x011A, 1, 1, b"H\0\0\0"), (0x0128, 3, 1, b"\2\0\0\0")],
        [(0x010F, 4, 1, b"\1\0\0\0"), (0x8769, 4, 1, b"\xff\xff\0\0")],
        [(0x8825, 2, 3, b"ab\0\0")],
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_odd_tags_cost_neither_the_picture_nor_its_turn(shown, kind, entries):
    assert_scene(shown(encode(np.rot90(RGB), kind, exif=exif(*entries))))


@pytest.mark.parametrize(
    ("marker", "segment"),
    [
        (0xE1, b"Exif\0\0not a TIFF"),
        (0xE0, b"JFIF\0"),
        (0xE2, b"ICC_PROFILE\0"),
        (0xE2, b"MPF\0II*\0\xff\xff\xff\xff"),
        (0xED, b"Photoshop 3.0\08BIM\3\xed"),
        (0xEE, b"Adobe"),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_broken_segments_of_a_jpeg(shown, marker, segment):
    content = encode(RGB, "JPEG")
    assert_scene(
        shown(
            content[:2] + struct.pack(">BBH", 255, marker, len(segment) + 2) + segment + content[2:]
        )
    )


def test_broken_and_huge_texts_of_a_png(shown):
    texts = PngImagePlugin.PngInfo()
    texts.add_text("note", "abc")
    assert_scene(shown(encode(RGB, "PNG", pnginfo=texts).replace(b"abc", b"abd")))
    texts.add_text("history", "x" * 3_000_000, zip=True)
    assert_scene(shown(encode(RGB, "PNG", pnginfo=texts)))


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation(shown, kind, orientation):
    stored = [RGB, RGB[:, ::-1], RGB[::-1, ::-1], RGB[::-1], RGB.swapaxes(0, 1), np.rot90(RGB)]
    stored += [RGB[::-1, ::-1].swapaxes(0, 1), np.rot90(RGB, -1)]
    tags = Image.Exif()
    tags[0x0112] = orientation
    assert_scene(shown(encode(stored[orientation - 1], kind, exif=tags)))


@pytest.mark.parametrize(
    ("kind", "cut", "options"),
    [("JPEG", 2, {}), ("JPEG", 2, {"progressive": True}), ("PNG", 12, {}), ("GIF", 1, {})],
)
def test_a_file_without_its_end(shown, kind, cut, options):
    assert_scene(shown(encode(RGB, kind, **options)[:-cut]))


def test_half_a_picture_is_named_and_none_of_one_is_refused(shown, caplog):
    content = encode(np.random.default_rng(0).integers(0, 256, (99, 99, 3), np.uint8), "JPEG")
    assert shown(content[: len(content) // 2])[:20].std() > 30
    assert "a.jpg is damaged" in caplog.text
    with pytest.raises(InputError, match="nothing of it shows"):
        shown(content[: content.index(b"\xff\xda") + 14])
    assert not ImageFile.LOAD_TRUNCATED_IMAGES


def test_a_huge_picture_is_thinned_before_it_is_copied(shown):
    pixels = shown(encode(np.kron(SCENE, np.ones((128, 128), np.uint8)), "BMP"))
    assert_scene(pixels[::64, ::64])


def test_no_failure_of_a_decoder_stops_a_folder(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("CCJAX_CACHE", str(tmp_path / ".cache"))
    (tmp_path / "a.png").write_bytes(encode(RGB, "PNG"))
    (tmp_path / "b.bmp").write_bytes(encode(RGB, "BMP"))
    write_clip(tmp_path / "c.mp4", greys([0, 9]))
    monkeypatch.setattr(PngImagePlugin.PngImageFile, "load", lambda self: 1 / 0)
    monkeypatch.setattr(av, "open", lambda *args, **kwargs: 1 / 0)
    assert data.load(tmp_path, image_size=16).ids == ["b.bmp"]
    assert caplog.text.count("division by zero") == 2


@pytest.mark.parametrize("kind", ["TIFF", "PNG"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_grey_of_any_depth(shown, kind, bits):
    assert_scene(shown(encode((SCENE * ((2**bits - 1) / 255)).astype(np.uint16), kind)))


@pytest.mark.parametrize(
    "pixels",
    [
        (SCENE * 4.0 + 29_000).astype(np.uint16),
        (SCENE * 8.0 - 1000).astype(np.int32),
        (SCENE * 1e-6).astype(np.float32),
        (SCENE * 4096.0).astype(np.int32),
        (SCENE * 16.0).astype(">u2"),
    ],
    ids=["offset", "signed", "tiny", "20 bits", "big-endian"],
)
def test_measurements_of_any_range(shown, pixels):
    assert_scene(shown(encode(pixels, "TIFF")), within=4)


@pytest.mark.parametrize(("codec", "layout"), [("png", "rgb48be"), ("tiff", "rgb48le")])
@pytest.mark.parametrize("bits", [12, 16])
def test_colour_of_any_depth(shown, codec, layout, bits):
    encoder = av.CodecContext.create(codec, "w")
    encoder.height, encoder.width, encoder.pix_fmt = *SCENE.shape, layout
    encoder.time_base = Fraction(1)
    pixels = (RGB * ((2**bits - 1) / 255)).astype(np.uint16)
    packets = encoder.encode(av.VideoFrame.from_ndarray(pixels, format=layout)) + encoder.encode()
    assert_scene(shown(bytes(packets[0])))


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize("level", [0, 105, 240, 255])
def test_a_shape_on_a_clear_ground_shows(shown, mode, level):
    icon = Image.new("RGBA", (32, 32), (255, 255, 255, 0))
    icon.paste((level, level, level, 255), (8, 8, 24, 24))
    icon.convert(mode).save(file := io.BytesIO(), "PNG")
    pixels = shown(file.getvalue())
    assert abs(pixels[16, 16, 0] - pixels[0, 0, 0]) > 100


@pytest.mark.parametrize("signs", list(itertools.product([1, -1], repeat=2)))
@pytest.mark.parametrize("transposed", [False, True])
def test_a_clip_is_turned_and_mirrored_as_by_a_player(tmp_path, signs, transposed):
    x, y = signs
    stored = RGB[::y, ::x].swapaxes(0, 1) if transposed else RGB[::y, ::x]
    write_clip(
        tmp_path / "a.mp4", [stored] * 3, matrix=(0, y, x, 0) if transposed else (x, 0, 0, y)
    )
    assert_scene(np.asarray(videos.read_video(tmp_path / "a.mp4", 1, 64).frames[0], float))


@pytest.mark.parametrize(
    ("name", "container", "codec"),
    [
        ("a.MOD", "vob", "mpeg2video"),
        ("a.tod", "mpegts", "mpeg2video"),
        ("a.ts", "mpegts", "libx264"),
        ("a.mxf", "mxf", "mpeg2video"),
        ("a.dv", "dv", "dvvideo"),
        ("a.h264", "h264", "libx264"),
        ("a.mjpeg", "mjpeg", "mjpeg"),
        ("a.asf", "asf", "wmv2"),
    ],
)
def test_what_recorders_write(tmp_path, monkeypatch, name, container, codec):
    monkeypatch.setenv("CCJAX_CACHE", str(tmp_path / ".cache"))
    with av.open(str(tmp_path / name), "w", container) as file:
        stream = file.add_stream(codec, rate=25, width=720, height=576)
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for level in [50] * 4 + [200] * 4:
            pixels = np.full((576, 720, 3), level, np.uint8)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        file.mux(stream.encode())
    frames = data.load(tmp_path, image_size=16, n_frames=2).frames
    np.testing.assert_allclose(frames.mean(axis=(2, 3, 4)), [[50, 200]], atol=5)


def test_a_raw_photo_is_developed_unless_its_jpeg_is_beside_it(tmp_path, monkeypatch):
    monkeypatch.setenv("CCJAX_CACHE", str(tmp_path / ".cache"))
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    # The version of DNG, and a 2 by 2 pattern of colour filters.
    for tag, kind, value in ((50706, 1, b"\1\4\0\0"), (33421, 3, (2, 2)), (33422, 1, b"\0\1\1\2")):
        tags.tagtype[tag], tags[tag] = kind, value
    content = encode(np.kron(SCENE, np.full((2, 2), 200)).astype(np.uint16), "TIFF", tiffinfo=tags)
    photometric = struct.pack("<HHI", 262, 3, 1)
    content = content.replace(photometric + b"\1\0", photometric + struct.pack("<H", 32803))
    (tmp_path / "a.DNG").write_bytes(content)
    (tmp_path / "b.dng").write_bytes(content)
    (tmp_path / "b.jpg").write_bytes(encode(RGB, "JPEG"))
    photos = data.load(tmp_path, image_size=16)
    assert photos.ids == ["a.DNG", "b.jpg"]
    assert np.corrcoef(photos.frames.reshape(2, -1))[0, 1] > 0.9
