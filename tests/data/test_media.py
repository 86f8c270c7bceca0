import dataclasses
import shutil
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from ccjax import InputError, data
from ccjax import config as configs
from ccjax.base import limits
from ccjax.data import images, kinds
from tests.encoders.tiny import write_encoder
from tests.media import GREY_HEIC, greys, write_clip


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CCJAX_CACHE", str(tmp_path / "cache"))
    (tmp_path / "media").mkdir()
    return tmp_path / "media"


@pytest.fixture
def decoded(monkeypatch):
    """The names of the images decoded so far."""
    names, read = [], images.read_image
    monkeypatch.setattr(images, "read_image", lambda p, s: names.append(p.name) or read(p, s))
    return names


def load(folder):
    return data.load(folder, image_size=16, n_frames=4)


def paint(path, level):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (30, 20), (level,) * 3).save(path, "PNG")


def levels(collection):
    return collection.frames.mean(axis=(2, 3, 4))


def test_bad_files_are_named_and_ids_stay_aligned(folder, caplog):
    for n in range(5):
        paint(folder / f"{n}.png", 40 * n)
    write_clip(folder / "1b.mp4", greys(range(20)))
    (folder / "1b.mp4").write_bytes((folder / "1b.mp4").read_bytes()[:600])
    (folder / "2b.jpg").touch()
    for _ in range(2):
        caplog.clear()
        collection = load(folder)
        assert collection.ids == [f"{n}.png" for n in range(5)]
        assert levels(collection).tolist() == [[40 * n] * 4 for n in range(5)]
        assert caplog.text.count("Skipped 1b.mp4") == caplog.text.count("Skipped 2b.jpg") == 1


def test_every_kind_of_image_looks_the_same(folder):
    grey = Image.new("RGB", (64, 40), (100, 100, 100))
    grey.save(folder / "plain.JPG")
    grey.save(folder / "phone é表.AVIF")
    (folder / "camera.HIF").write_bytes(GREY_HEIC)
    grey.resize((5, 9)).save(folder / "tiny.webp")
    grey.convert("L").save(folder / "grey.png")
    grey.convert("CMYK").save(folder / "print.jpg")
    grey.quantize().save(folder / "palette.gif")
    Image.new("RGBA", (9, 9), (0, 0, 0, 155)).save(folder / "alpha.png")
    Image.fromarray(np.full((9, 9), 100 * 257, np.uint16)).save(folder / "deep.png")
    Image.fromarray(np.full((9, 9), 100 / 255, np.float32)).save(folder / "float.tif")
    np.testing.assert_allclose(levels(load(folder)), np.full((10, 1), 100), atol=2)


def test_tagged_photos_and_clips_are_upright(folder):
    upright = np.zeros((48, 32, 3), np.uint8)
    upright[:24] = 255
    exif = Image.Exif()
    exif[0x0112] = 6  # Turn clockwise to show.
    Image.fromarray(np.rot90(upright)).save(folder / "photo.jpg", exif=exif)
    write_clip(folder / "clip.mp4", [np.rot90(upright)] * 3, matrix=(0, 1, -1, 0))
    frames = load(folder).frames
    assert frames.shape == (2, 4, 16, 16, 3)
    assert frames[:, :, :6].min() > 230
    assert frames[:, :, 10:].max() < 25


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.webm", "libvpx"), ("a.AVI", "mpeg4"), ("a.mts", "libx264")],
)
def test_frames_are_spread_over_the_clip(folder, name, codec):
    write_clip(folder / name, greys(range(0, 240, 6)), codec=codec, gop=7)
    np.testing.assert_allclose(levels(load(folder))[0], [30, 90, 150, 210], atol=4)


def test_short_and_variable_rate_clips_are_sampled_by_time(folder):
    write_clip(folder / "a.mp4", greys([0, 100, 200]))
    write_clip(folder / "b.mp4", greys([0, 50, 100, 150, 200, 250]), times=[0, 1, 2, 3, 30, 39])
    expected = [[0, 100, 100, 200], [150, 150, 150, 200]]
    np.testing.assert_allclose(levels(load(folder)), expected, atol=4)


def test_a_header_that_overstates_the_length(folder):
    path = folder / "a.avi"
    write_clip(path, greys(range(0, 240, 6)), codec="mpeg4")
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.index(b"avih") + 24, 4000)
    struct.pack_into("<I", content, content.index(b"strh") + 40, 4000)
    path.write_bytes(content)
    np.testing.assert_allclose(levels(load(folder))[0], [30, 90, 150, 210], atol=4)


def test_a_tag_that_is_not_utf8(folder):
    path = folder / "a.avi"
    write_clip(path, greys([100] * 3), codec="mpeg4")
    content = path.read_bytes()
    assert b"Lavf" in content
    path.write_bytes(content.replace(b"Lavf", "Café".encode("latin-1")))
    np.testing.assert_allclose(levels(load(folder))[0], 100, atol=4)


def test_folders_as_people_have_them(folder):
    paint(folder / "HandStand/v_Handstand_1.png", 0)
    paint(folder / "cats/2020/a.png", 1)
    for litter in (".hidden/a.png", "cats/._a.png", "cats/a.xmp", "__MACOSX/a.png", "notes.txt"):
        paint(folder / litter, 2)
    paint(folder.parent / "outside.png", 3)
    (folder / "cats/loop").symlink_to(folder)
    (folder / "cats/up").symlink_to(folder.parent)
    (folder / "alias").symlink_to(folder / "cats")
    (folder / "self").symlink_to(folder / "self")
    collection = load(folder)
    assert collection.ids == ["HandStand/v_Handstand_1.png", "cats/2020/a.png"]
    assert collection.classes.tolist() == ["HandStand", "cats"]


def test_only_new_content_is_decoded(folder, decoded):
    for name, level in zip("bcd", (10, 20, 30), strict=True):
        paint(folder / f"{name}.png", level)
    first = load(folder)
    assert isinstance(first.frames, np.memmap)
    decoded.clear()
    paint(folder / "a.png", 40)
    paint(folder / "d.png", 50)
    (folder / "b.png").rename(folder / "z.png")
    second = load(folder)
    assert sorted(decoded) == ["a.png", "d.png"]
    assert levels(second).ravel().tolist() == [40, 20, 50, 10]
    assert second.fingerprints[3] == first.fingerprints[0]
    assert len(list(data.cache_dir().rglob("frames.npy"))) == 1


def test_frames_that_were_decoded_otherwise_share_no_features(folder, tmp_path):
    config = configs.get_config()
    config.encoder.update(name=write_encoder(tmp_path / "encoder"), image_size=16)
    paint(folder / "a.png", 200)
    now = load(folder)
    data.save_frames(dataclasses.replace(now, frames=now.frames * 0, decoding=1), tmp_path / "old")
    old, new = (
        kinds.of(each).embedder(each, config).views(np.arange(1))[-1]
        for each in (data.load(tmp_path / "old"), now)
    )
    assert not np.allclose(old, new)


def test_decoding_resumes_in_any_order(folder, decoded):
    for n in range(4):
        paint(folder / f"{n}.png", n + 1)
    assert data.FrameCache(folder, 16, 4).fill([3, 1]) == [3, 1]
    assert levels(load(folder)).ravel().tolist() == [1, 2, 3, 4]
    assert sorted(decoded) == ["0.png", "1.png", "2.png", "3.png"]


def test_the_size_and_place_of_the_cache_are_printed_before_decoding(folder, caplog, decoded):
    caplog.set_level("INFO")
    paint(folder / "a.png", 0)
    data.FrameCache(folder, 1000, 1)
    assert f"take 3.0 MB in {data.cache_dir()}" in caplog.text
    assert not decoded


def test_a_cache_that_cannot_fit_is_refused_first(folder, monkeypatch, decoded):
    paint(folder / "a.png", 0)
    usage = shutil.disk_usage(folder)._replace(free=10)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(InputError, match="are free"):
        load(folder)
    assert not decoded


def test_media_beyond_the_limits_are_skipped(folder, monkeypatch, caplog):
    paint(folder / "good.png", 0)
    content = bytearray((folder / "good.png").read_bytes())
    struct.pack_into(">II", content, 16, 60_000, 60_000)
    struct.pack_into(">I", content, 29, zlib.crc32(content[12:29]))
    (folder / "huge.png").write_bytes(content)
    write_clip(folder / "long.mp4", greys(range(9)))
    monkeypatch.setattr(limits, "VIDEO_FRAMES", 8)
    assert load(folder).ids == ["good.png"]
    assert "huge.png: Too many pixels" in caplog.text
    assert "long.mp4: Too many frames" in caplog.text


def test_a_playlist_is_not_followed(folder):
    write_clip(folder / "real.mp4", greys([0, 9]))
    (folder / "list.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n")
    assert load(folder).ids == ["real.mp4"]


def test_a_folder_without_media(folder):
    with pytest.raises(InputError, match="no images, videos or texts"):
        load(folder)
    (folder / "a.jpg").touch()
    with pytest.raises(InputError, match="None of the images"):
        load(folder)
