"""Times the page from a key press to the next pair, in headless Chromium.

    python experiments/page_latency.py DATA [--timed 1-20,101-150,491-510] [flags of ccjax label]

DATA needs true classes, which answer. A time ends at the first animation frame after the next
pair is in the page with its pictures decoded. The questions between the timed ones are answered
without the page. The browser shares the machine with the server.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

from ccjax import data
from ccjax.data import folders

_STOPWATCH = """() => {
  const pair = document.getElementById("question");
  addEventListener("keydown", (press) => {
    window.lap = new Promise((resolve) => {
      const watcher = new MutationObserver(async () => {
        watcher.disconnect();
        const pictures = [...pair.querySelectorAll("img:not(.poster)")];
        await Promise.all(pictures.map((image) => image.decode()));
        await new Promise(requestAnimationFrame);
        resolve({
          milliseconds: performance.now() - press.timeStamp,
          pair: document.getElementById("pair").dataset.pair,
          learning: document.getElementById("brand").classList.contains("learning"),
          joining: !document.getElementById("notice").hidden,
        });
      });
      watcher.observe(pair, { childList: true });
    });
  }, true);
}"""


def skip_ahead(page: Page, classes: np.ndarray, n_questions: int) -> None:
    """Answers as fast as the server asks."""
    api = f"{page.url}api"
    headers = {"X-Collection": page.request.get(f"{api}/info").json()["key"]}
    reply = page.request.get(f"{api}/state")
    for _ in range(n_questions):
        a, b = (reply.json()["question"][side]["item"] for side in "ab")
        body = {"a": a, "b": b, "same": bool(classes[a] == classes[b])}
        reply = page.request.post(f"{api}/answer", data=body, headers=headers)


def press(page: Page, classes: np.ndarray, n_questions: int, pause: float) -> list[dict]:
    """Answers on the page, and returns a record of each press."""
    page.reload()
    pair = page.locator("#pair[data-pair]").get_attribute("data-pair")
    page.evaluate(_STOPWATCH)
    laps = []
    for _ in range(n_questions):
        time.sleep(pause)
        i, j = map(int, pair.split(","))
        page.keyboard.press("y" if classes[i] == classes[j] else "n")
        laps.append(page.evaluate("window.lap"))
        pair = laps[-1]["pair"]
    return laps


def answer(url: str, classes: np.ndarray, timed: str, pause: float) -> dict[int, dict]:
    """The records of the timed presses, by the question's number."""
    laps: dict[int, dict] = {}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.add_init_script("localStorage.pairsOnly = true")
        page.goto(url)
        for first, last in (map(int, stretch.split("-")) for stretch in timed.split(",")):
            skip_ahead(page, classes, first - 1 - max(laps, default=0))
            laps |= enumerate(press(page, classes, last - first + 1, pause), first)
    return laps


def true_classes(source: str) -> np.ndarray:
    """Those of a folder come from its listing, which leaves the server's caches cold."""
    if not Path(source).is_dir():
        return data.load(source).classes
    with tempfile.TemporaryDirectory() as scratch:
        files = folders.scan(Path(source).resolve(), Path(scratch, "memo"))
    return folders.folder_classes([file.id for file in files])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--timed", default="1-20,101-150,491-510", help="the questions to time")
    parser.add_argument("--pause", type=float, default=0.7, help="seconds to look at each pair")
    options, flags = parser.parse_known_args()
    classes = true_classes(options.data)

    with tempfile.TemporaryDirectory() as workdir:
        command = ["-m", "ccjax.main", "label", options.data, "--workdir", workdir, "--port=0"]
        start = time.monotonic()
        server = subprocess.Popen([sys.executable, *command, *flags], stdout=subprocess.PIPE)
        try:
            url = re.search(r"http\S+", server.stdout.readline().decode())[0]
            print(f"first question after {time.monotonic() - start:.1f} s")
            laps = answer(url, classes, options.timed, options.pause)
        finally:
            server.terminate()
            server.wait()

    stretches = {
        "all": [*laps.values()],
        "while items join": [lap for lap in laps.values() if lap["joining"]],
        "while the encoder learns": [lap for lap in laps.values() if lap["learning"]],
        "questions 5 to 15": [laps[number] for number in range(5, 16) if number in laps],
        "questions 495 to 505": [laps[number] for number in range(495, 506) if number in laps],
    }
    print(f"{'milliseconds':<26}{'presses':>8}{'median':>8}{'95%':>8}{'most':>8}")
    for name, stretch in stretches.items():
        if times := [lap["milliseconds"] for lap in stretch]:
            figures = "".join(f"{value:8.0f}" for value in np.percentile(times, [50, 95, 100]))
            print(f"{name:<26}{len(times):8}{figures}")


if __name__ == "__main__":
    main()
