"""The three forms, the review and finding, in a real browser."""

import csv
import re
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from tests import piles
from tests.encoders.tiny import sentences
from tests.web.running import Label, serve

IN_TURN = "--config", Path(__file__).with_name("forms.py")
PHONE = {"width": 390, "height": 760}
NAMES = ["red", "<b>green</b>", "blue"]


def form(page, name):
    expect(page.locator("#question")).to_have_attribute("data-form", name)
    page.wait_for_timeout(250)  # Any sooner, the same key would count as a bounce.
    return page.locator("#question")


def go(page, name):
    page.locator("nav").get_by_role("link", name=name).click()


def tiles(page):
    return {
        int(t.get_attribute("data-item")): t
        for t in page.get_by_role("checkbox").all()
        if t.get_attribute("data-item")
    }


def tick_rightly(page, by_keyboard=False):
    """Returns what the screen then says."""
    item, said = int(page.locator("#screen").get_attribute("data-item")), set()
    for other, tile in tiles(page).items():
        said.add((item, other, same := item % 3 == other % 3))
        if by_keyboard:
            page.keyboard.press("ArrowRight")
            expect(tile).to_be_focused()
        if (tile.get_attribute("aria-checked") == "true") != same:
            page.keyboard.press("Space") if by_keyboard else tile.click()
    return said


def replies(server):
    listed = server.call("answers")["answers"]
    return {
        (r["a"]["item"], r["b"]["item"], r["same"]) if "b" in r else (r["a"]["item"], r["label"])
        for r in listed
    }


@pytest.mark.parametrize("kind", ["images", "videos", "table"])
def test_each_form_its_undo_and_a_restart(page, tmp_path, kind):
    with serve(kind, tmp_path, *IN_TURN) as server:
        page.goto(server.url)
        form(page, "screen")
        said = tick_rightly(page, by_keyboard=True)
        page.keyboard.press("Enter")
        form(page, "kind")
        assert replies(server) == said and len(said) == 6
        page.keyboard.press("Control+z")
        form(page, "screen")
        assert not replies(server) and tick_rightly(page) == said
        page.locator("#done").dblclick(delay=60)

        item = int(form(page, "kind").locator("#which").get_attribute("data-item"))
        page.keyboard.type(NAMES[item % 3] + "\n")
        form(page, "pair")
        assert replies(server) == {*said, (item, NAMES[item % 3])}
        page.keyboard.press("u")
        expect(form(page, "kind").locator("#which")).to_have_attribute("data-item", str(item))
        page.keyboard.press("0")

        pair = form(page, "pair").locator("#pair").get_attribute("data-pair")
        server.kill()
        server.start()
        page.reload()
        expect(page.locator("#pair")).to_have_attribute("data-pair", pair)
        expect(page.locator("#progress")).to_contain_text("7 answers")
        page.keyboard.press("0")
        form(page, "screen")
        assert replies(server) == {*said, (item, "junk"), (int(pair.split(",")[0]), "junk")}
        go(page, "Clusters")
        expect(page.locator("[data-cluster='-1']")).to_contain_text("2 items")


def test_held_keys_double_clicks_and_a_refit_change_only_what_was_seen(page, tmp_path):
    with serve("table", tmp_path, *IN_TURN) as server:
        page.goto(server.url)
        form(page, "screen")
        tick_rightly(page)
        page.locator("#done").click()
        item = form(page, "kind").locator("#which").get_attribute("data-item")
        page.keyboard.type("gre")
        while not server.call("state")["newer"]:  # A refit ends while the name is half typed.
            time.sleep(0.05)
        page.wait_for_timeout(1700)
        page.keyboard.type("en")
        for _ in range(12):
            page.keyboard.down("Enter")
            page.wait_for_timeout(40)
        page.keyboard.up("Enter")
        form(page, "pair")
        assert (int(item), "green") in replies(server) and len(replies(server)) == 7
        page.keyboard.press("Control+Shift+z")
        for _ in range(12):
            page.keyboard.down("s")
            page.wait_for_timeout(40)
        page.keyboard.up("s")
        form(page, "screen")
        assert len(replies(server)) == 8
        page.keyboard.press("s")
        form(page, "kind")
        page.keyboard.type("G")
        expect(page.locator("#kind")).to_have_value("Green")

        go(page, "Answers")
        expect(page.locator("h1")).to_have_text("14 answers")
        page.get_by_role("button", name="Withdraw").first.dblclick(delay=150)
        expect(page.locator("h1")).to_have_text("13 answers")
        page.wait_for_timeout(500)
        page.get_by_role("button", name="Make different").first.dblclick(delay=150)
        page.wait_for_timeout(500)
        assert server.call("answers?only=unsure")["total"] == 5
        go(page, "Ask")
        expect(page.locator("#progress")).to_contain_text("13 answers")
        page.get_by_label("Pairs only").check()
        form(page, "pair")
        page.get_by_role("button", name="Export").click()
        expect(page.locator("dialog")).to_contain_text("rows.csv")
        assert re.search(
            r"Answers</dt><dd>13<", (server.workdir / "export/report.html").read_text()
        )


def test_the_review_ends_with_every_item_confirmed_and_exported(browser, tmp_path):
    with (
        browser.new_context(viewport=PHONE, has_touch=True) as context,
        serve("images", tmp_path) as server,
    ):
        page = context.new_page()
        page.goto(f"{server.url}#review")
        page.get_by_role("button", name="All", exact=True).tap()
        question = page.locator("#question[data-step]")
        while question.get_attribute("data-form") != "none":
            step = question.get_attribute("data-step")
            form(page, "screen")
            assert page.evaluate("document.documentElement.scrollHeight") <= PHONE["height"]
            tick_rightly(page)
            page.locator("#done").tap()
            expect(question).not_to_have_attribute("data-step", step)
        page.get_by_role("button", name="Export the results").tap()
        expect(page.locator("dialog")).to_contain_text("labels.csv")
        rows = [*csv.DictReader((server.workdir / "export/labels.csv").read_text().splitlines())]
    assert {row["confirmed"] for row in rows} == {"true"}
    assert len({(row["cluster"], at % 3) for at, row in enumerate(rows)}) == 3


def test_once_a_cluster_has_a_name_the_review_asks_about_those_without(tmp_path):
    with serve("table", tmp_path) as server:
        server.call("label", {"item": 0, "name": NAMES[0]})
        while asked := server.call("review?most=24")["question"]:
            if asked["form"] == "kind":
                item = asked["item"]["item"]
                server.call("label", {"item": item, "name": NAMES[item % 3]})
                continue
            reply = {"item": asked["item"], "same": [], "different": [], "unsure": [], "junk": []}
            for other in (tile["item"] for tile in asked["others"]):
                reply["same" if other % 3 == asked["item"] % 3 else "different"].append(other)
            server.call("screen", reply)
        assert {cluster["name"] for cluster in server.call("clusters")["clusters"]} == {*NAMES}


def test_naming_confirming_and_splitting_under_a_count(page, tmp_path):
    with Label(tmp_path, piles.write_table(tmp_path / "t.csv", piles.rows(180)), "--k=3") as server:
        page.set_viewport_size(PHONE)
        page.goto(f"{server.url}#clusters")
        for number, name in enumerate(["Forest", "SeaLake", "River"]):
            page.get_by_label(f"Name of cluster {number}").click()
            page.keyboard.type(name, delay=30)
        page.keyboard.press("Enter")
        expect(page.locator("#toast")).to_contain_text("River")
        assert [c["name"] for c in server.call("clusters")["clusters"]] == [
            "Forest",
            "SeaLake",
            "River",
        ]
        assert server.call("state")["step"]["number"] == 3

        page.locator("[data-cluster='0'] .size").click()
        confirm = page.get_by_role("button", name="Confirm these")
        expect(confirm).to_be_visible()
        bar = page.locator(".actions").bounding_box()["y"]
        boxes = [tile.bounding_box() for tile in tiles(page).values()]
        in_view = sum(box["y"] + box["height"] <= bar + 4 for box in boxes)
        expect(confirm).to_have_text(f"Confirm these {in_view}")
        confirm.dblclick(delay=200)
        page.wait_for_timeout(600)
        assert server.call("state")["step"]["number"] == 4

        page.get_by_role("checkbox").first.click()
        page.get_by_role("button", name="Move to").click()
        page.get_by_role("button", name="A new cluster").click()
        page.get_by_role("button", name="Raise the count to 4").click()
        expect(page.locator("#toast")).to_contain_text("Moved 1 item")
        server.kill()
        server.start()
        assert (server.call("state")["count"], server.call("progress")["n_clusters"]) == (4, 4)
        page.keyboard.press("u")
        expect(page.locator("#toast")).to_contain_text("Undone")
        assert server.call("state")["count"] == 3


def test_any_item_is_found_opened_in_full_and_corrected(page, tmp_path):
    texts = [f"Text {at}. {'It goes on. ' * 60}The end of {at}." for at in range(36)]
    np.savez(tmp_path / "own.npz", X=np.loadtxt(piles.rows(), delimiter=","), ids=texts)
    with Label(tmp_path, tmp_path / "own.npz") as server:
        page.goto(f"{server.url}#find")
        page.get_by_label("Search").fill("END OF 17.")
        expect(page.get_by_role("checkbox")).to_have_count(1)
        page.get_by_role("checkbox").press("o")
        expect(page.locator("dialog")).to_contain_text(texts[17])
        page.get_by_role("button", name="More like this").click()
        expect(page.get_by_role("checkbox")).to_have_count(35)
        assert {item % 3 for item in [*tiles(page)][:11]} == {2}
        for view, first in {"Clusters": ".card .tile", "Map": "#map"}.items():
            go(page, view)
            if view == "Map":
                expect(page.locator("#map")).to_have_attribute("data-points", "36")
                point, box = server.call("map")["points"][0], page.locator(first).bounding_box()
                spot = {
                    "x": 28 + point["x"] * (box["width"] - 58),
                    "y": 28 + point["y"] * (box["height"] - 58),
                }
                page.locator("canvas").dispatch_event(
                    "pointermove",
                    {"clientX": box["x"] + spot["x"] + 1, "clientY": box["y"] + spot["y"] + 1},
                )
                page.locator("canvas").dispatch_event("click")
                item = point["item"]
            else:
                item = int(page.locator(first).first.get_attribute("data-item"))
                page.locator(first).first.press("Enter")
            expect(page.locator("dialog")).to_contain_text(f"The end of {item}.")
            page.get_by_role("button", name="Junk" if view == "Clusters" else "Close").click()
        assert server.call("clusters/-1")["total"] == 1


def test_a_long_row_scrolls_and_is_readable_on_a_phone(page, tmp_path, sentence_encoder):
    header = ",".join(["note", *(f"column {at}" for at in range(30))])
    lines = [
        f"{'A long sentence ' * 20}{at},{','.join([row] * 14)},{at % 2 or ''},{at % 5}"
        for at, row in enumerate(piles.rows())
    ]
    with Label(
        tmp_path,
        piles.write_table(tmp_path / "t.csv", lines, header),
        "--encoder",
        sentence_encoder,
    ) as server:
        page.add_init_script("localStorage.pairsOnly = true")
        page.set_viewport_size(PHONE)
        page.goto(server.url)
        form(page, "pair")
        assert page.locator(".comparison tbody td").first.bounding_box()["width"] > 160
        assert page.locator(".comparison thead").bounding_box()["height"] < 60
        page.keyboard.press("ArrowDown")
        page.wait_for_function("() => document.querySelector('.comparison').scrollTop > 0")
        assert server.call("state")["step"] is None


def test_the_page_says_when_files_have_gone_and_offers_newer_clusters(page, tmp_path):
    with serve("images", tmp_path, "--config.cycle=2") as server:
        page.goto(f"{server.url}#clusters")
        expect(page.locator(".card")).to_have_count(3)
        for other in (3, 6):
            server.call("answer", {"a": 0, "b": other, "same": True})
        page.get_by_role("button", name="Show them").click()
        shutil.move(tmp_path / "media", tmp_path / "elsewhere")
        page.locator(".card .tile").last.click()
        expect(page.locator("dialog")).to_contain_text("may have been moved")


def test_a_sheet_of_paragraphs_is_sorted_from_keywords_names_and_answers(
    page, tmp_path, sentence_encoder
):
    paragraphs = [
        f"T{at:02},{' '.join([text] * 12)} note end" for at, text in enumerate(sentences())
    ]
    sheet = piles.write_table(tmp_path / "tickets.csv", paragraphs, "id,text")
    with Label(tmp_path, sheet, "--encoder", sentence_encoder) as server:
        page.goto(f"{server.url}#clusters")
        expect(page.get_by_placeholder("frog").first).to_be_visible()
        page.get_by_role("button", name="Add a kind").click()
        page.get_by_label("Names of kinds").fill("red apple, green frog, blue sea")
        page.keyboard.press("Enter")
        page.wait_for_function(
            "() => [...document.querySelectorAll('input')].some(i => i.value == 'blue sea')"
        )
        go(page, "Ask")
        page.get_by_label("Pairs only").check()
        for _ in range(6):
            step = form(page, "pair").get_attribute("data-step")
            i, j = map(int, page.locator("#pair").get_attribute("data-pair").split(","))
            expect(page.locator("#pair")).to_contain_text(paragraphs[i][4:])
            page.keyboard.press("y" if i % 3 == j % 3 else "n")
            expect(page.locator("#question")).not_to_have_attribute("data-step", step)
        go(page, "Find")
        page.get_by_label("Search").fill("sea zebra")
        expect(page.locator(".bar")).to_contain_text("0 items with those words, then the nearest")
        expect(page.get_by_role("checkbox").first).to_contain_text("blue sea")
        assert {(c["name"], c["size"]) for c in server.call("clusters")["clusters"]} == {
            (name, 12) for name in ("red apple", "green frog", "blue sea")
        }
