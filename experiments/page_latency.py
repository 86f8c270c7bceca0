"""Times the page from a key press to the next pair, in headless Chromium.

    python experiments/page_latency.py DATA [--questions 510] [--pause 0.7] [flags of ccjax label]

DATA needs true classes, which answer. A time ends at the first animation frame after the next
pair is in the page with its pictures decoded. The browser shares the machine with the server.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time

import numpy as np
from playwright.sync_api import sync_playwright

from ccjax import data

_STOPWATCH = """() => {
  const pair = document.getElementById("pair");
  addEventListener("keydown", (press) => {
    window.lap = new Promise((resolve) => {
      const watcher = new MutationObserver(async () => {
        watcher.disconnect();
        const pictures = [...pair.querySelectorAll("img:not(.poster)")];
        await Promise.all(pictures.map((image) => image.decode()));
        await new Promise(requestAnimationFrame);
        resolve({
          milliseconds: performance.now() - press.timeStamp,
          pair: pair.dataset.pair,
          learning: document.getElementById("brand").classList.contains("learning"),
          joining: !document.getElementById("notice").hidden,
        });
      });
      watcher.observe(pair, { childList: true });
    });
  }, true);
}"""


def answer(url: str, classes: np.ndarray, n_questions: int, pause: float) -> list[dict]:
    """Answers on the page, and returns a record of each press."""
    laps = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.goto(url)
        pair = page.locator("#pair[data-pair]").get_attribute("data-pair")
        page.evaluate(_STOPWATCH)
        while len(laps) < n_questions and pair != ",":
            time.sleep(pause)
            i, j = map(int, pair.split(","))
            page.keyboard.press("y" if classes[i] == classes[j] else "n")
            laps.append(page.evaluate("window.lap"))
            pair = laps[-1]["pair"]
    return laps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--questions", type=int, default=510)
    parser.add_argument("--pause", type=float, default=0.7, help="seconds to look at each pair")
    options, flags = parser.parse_known_args()
    classes = data.load(options.data).classes

    with tempfile.TemporaryDirectory() as workdir:
        command = ["-m", "ccjax.main", "label", options.data, "--workdir", workdir, "--port=0"]
        start = time.monotonic()
        server = subprocess.Popen([sys.executable, *command, *flags], stdout=subprocess.PIPE)
        try:
            url = re.search(r"http\S+", server.stdout.readline().decode())[0]
            print(f"first question after {time.monotonic() - start:.1f} s")
            laps = answer(url, classes, options.questions, options.pause)
        finally:
            server.terminate()
            server.wait()

    stretches = {
        "all": laps,
        "while items join": [lap for lap in laps if lap["joining"]],
        "while the encoder learns": [lap for lap in laps if lap["learning"]],
        "questions 5 to 15": laps[4:15],
        "questions 495 to 505": laps[494:505],
    }
    print(f"{'milliseconds':<26}{'presses':>8}{'median':>8}{'95%':>8}{'most':>8}")
    for name, stretch in stretches.items():
        if times := [lap["milliseconds"] for lap in stretch]:
            figures = "".join(f"{value:8.0f}" for value in np.percentile(times, [50, 95, 100]))
            print(f"{name:<26}{len(times):8}{figures}")


if __name__ == "__main__":
    main()
