"""Takes the manual's screenshots, of shapes that it draws itself.

python experiments/screenshots.py docs
"""

import colorsys
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from playwright.sync_api import expect, sync_playwright

_TURN = np.linspace(0, 2 * np.pi, 240, endpoint=False)


def _corners(*radii: float) -> np.ndarray:
    return np.array(radii) * np.exp(2j * np.pi * np.arange(len(radii)) / len(radii))


# Outlines as complex numbers.
SHAPES = {
    "stars": _corners(*[1, 0.42] * 5),
    "flowers": (0.45 + 0.55 * np.abs(np.cos(3 * _TURN)) ** 0.7) * np.exp(1j * _TURN),
    "hearts": np.sin(_TURN) ** 3
    - 1j * np.cos(np.outer(_TURN, [1, 2, 3, 4])) @ [0.81, -0.31, -0.13, -0.06],
    "triangles": _corners(1, 1, 1),
    "cogs": (0.85 + 0.13 * np.sign(np.sin(10 * _TURN + 0.01))) * np.exp(1j * _TURN),
    "moons": (0.62 + 0.3 * np.sin(_TURN)) * np.exp(2j * np.cos(_TURN)),
}


def draw(outline: np.ndarray, rng: np.random.Generator) -> Image.Image:
    """A shaded shape with a shadow, at a random size, angle and colour."""
    size, hue = (900, 600), rng.random()

    def wash(hue: float, top: float, bottom: float) -> Image.Image:
        ends = [colorsys.hls_to_rgb(hue % 1, top, 0.75)]
        ends += [colorsys.hls_to_rgb((hue + 0.1) % 1, bottom, 0.75)]
        ramp = np.linspace(*np.array(ends) * 255, size[1]).astype(np.uint8)
        return Image.fromarray(ramp[:, None]).resize(size)

    points = outline * rng.uniform(380, 480) * np.exp(1j * rng.normal(0, 0.3)) + 900 + 600j
    mask = Image.new("L", (2 * size[0], 2 * size[1]))
    ImageDraw.Draw(mask).polygon([(point.real, point.imag) for point in points], 255)
    mask, image = mask.reduce(2), wash(hue + rng.uniform(0.3, 0.7), 0.94, 0.84)
    shadow = mask.filter(ImageFilter.BoxBlur(14)).point(lambda level: level // 4)
    image.paste("black", (8, 16), shadow)
    image.paste(wash(hue, 0.66, 0.4), mask=mask)
    return image


def photograph(url: str, kinds: np.ndarray, out: Path) -> None:
    """Answers some questions, names the clusters, and saves two views."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 720}, device_scale_factor=1.25)
        page.add_init_script("localStorage.pairsOnly ??= true")
        page.goto(url)
        expect(page.locator("#pair img").first).to_be_visible()
        expect(page.locator("#notice")).to_be_hidden(timeout=600_000)
        for n_answers in range(60):
            pair = page.locator("#pair").get_attribute("data-pair")
            shown = {*kinds[[*map(int, pair.split(","))]]}
            if n_answers >= 20 and shown <= {"stars", "flowers", "hearts", "cogs"}:
                break
            page.keyboard.press("y" if len(shown) == 1 else "n")
            expect(page.locator("#pair")).not_to_have_attribute("data-pair", pair)
            page.wait_for_timeout(600)
        page.screenshot(path=out / "ask.png")
        page.get_by_role("link", name="Clusters").click()
        page.wait_for_selector(".card")
        firsts = [
            card.locator(".tile").first.get_attribute("data-item")
            for card in page.locator(".card").all()
        ]
        for kind, card in {kinds[int(item)]: at for at, item in enumerate(firsts)}.items():
            page.locator("input.name").nth(card).fill(kind)
            page.keyboard.press("Enter")
            page.wait_for_timeout(1000)
        expect(page.locator("#toast")).to_be_hidden()
        page.set_viewport_size({"width": 1280, "height": 660})
        page.evaluate("document.activeElement.blur()")
        page.screenshot(path=out / "clusters.png")


def main(out: Path) -> None:
    rng = np.random.default_rng(0)
    kinds = rng.choice(list(SHAPES), 240)
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "shapes")).mkdir()
        for at, kind in enumerate(kinds):
            draw(SHAPES[kind], rng).save(folder / f"IMG_{at:04}.jpg", quality=95)
        command = [sys.executable, "-m", "ccjax.main", "label", "shapes", "--port=0"]
        server = subprocess.Popen(command, cwd=scratch, stdout=subprocess.PIPE, text=True)
        try:
            photograph(re.search(r"http\S+", server.stdout.readline())[0], kinds, out)
        finally:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
