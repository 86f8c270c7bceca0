import csv

import numpy as np
import pytest
from playwright.sync_api import expect

from tests import piles
from tests.web.running import Label, serve

MARKUP = '=<img src=x onerror="document.title=1">'


@pytest.fixture(autouse=True)
def pairs_only(page):
    page.context.add_init_script("localStorage.pairsOnly = true")


def shown_pair(page):
    return page.locator("#pair[data-pair]").get_attribute("data-pair")


def answer(page):
    pair = shown_pair(page)
    i, j = map(int, pair.split(","))
    page.wait_for_timeout(220)  # Any sooner, the same key would count as a bounce.
    page.keyboard.press("y" if i % 3 == j % 3 else "n")
    expect(page.locator("#pair")).not_to_have_attribute("data-pair", pair)
    return pair


@pytest.mark.parametrize("kind", ["images", "videos", "table"])
def test_answer_undo_rename_move_restart_and_export(page, tmp_path, kind):
    with serve(kind, tmp_path) as server:
        page.goto(server.url)
        asked = [answer(page) for _ in range(4)]
        page.keyboard.press("u")
        expect(page.locator("#pair")).to_have_attribute("data-pair", asked[-1])
        expect(page.locator("#progress")).to_contain_text("3 answers")
        if kind == "table":
            expect(page.locator("#pair tr.differs").first).to_contain_text("x")
            expect(page.locator("#pair")).to_contain_text("<i>note</i><b>")
        else:
            loaded = "() => [...document.querySelectorAll('.stage img')].every(i => i.naturalWidth)"
            page.wait_for_function(loaded)
        if kind == "videos":
            stage = page.locator(".stage").first
            assert any(stage.screenshot() != stage.screenshot() for _ in range(20))

        page.get_by_role("link", name="Clusters", exact=True).click()
        page.get_by_label("Name of cluster 0").click()
        page.keyboard.type(MARKUP + "\n")
        expect(page.locator("#toast")).to_contain_text(MARKUP)
        page.locator("[data-cluster='1'] .size").click()
        tile = page.get_by_role("checkbox").first
        moved = int(tile.get_attribute("data-item"))
        tile.click()
        page.get_by_role("button", name="Move to").click()
        page.get_by_role("button", name=MARKUP).click()
        expect(page.locator("#toast")).to_contain_text("Moved 1 item")

        server.kill()
        expect(page.locator("#notice")).to_contain_text("not running")
        server.start()
        page.goto(server.url)
        expect(page.locator("#progress")).to_contain_text("3 answers")
        assert shown_pair(page) not in asked[:3]
        page.get_by_role("button", name="Export").click()
        with page.expect_download() as download:
            page.get_by_role("link", name="labels.csv").click()
        rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert len(rows) == 36
    assert (rows[moved]["cluster"], rows[moved]["name"]) == ("0", "'" + MARKUP)
    assert page.title() != "1"


def test_corrections_the_map_and_two_tabs_on_a_phone(page, tmp_path):
    texts = [f"<u>text</u> {at}" for at in range(36)]
    np.savez(tmp_path / "own.npz", X=np.loadtxt(piles.rows(), delimiter=","), ids=texts)
    (tmp_path / "known.csv").write_text(f"id,label\n{texts[0]},a\n{texts[1]},b\n{texts[2]},c\n")
    with Label(tmp_path, tmp_path / "own.npz", "--labels", tmp_path / "known.csv") as server:
        page.set_viewport_size({"width": 390, "height": 760})
        page.goto(server.url)
        expect(page.locator("#pair")).to_contain_text("<u>text</u>")
        other = page.context.new_page()
        other.goto(server.url)
        pair = shown_pair(other)
        other.route("**/api/state?", lambda route: None)  # This tab hears no news.
        page.evaluate("for (const _ of [1, 2]) document.getElementById('unsure').click()")
        expect(page.locator("#pair")).not_to_have_attribute("data-pair", pair)
        other.keyboard.press("y")
        expect(other.locator("#toast")).to_contain_text("already been answered")
        other.close()
        assert server.call("answers?only=asked")["total"] == 1

        def press(name, outcome=None, role="button"):
            page.get_by_role(role, name=name).first.click()
            if outcome:
                expect(page.locator("#toast")).to_contain_text(outcome)
            assert page.evaluate("document.documentElement.scrollWidth") <= 390

        press("Answers", role="link")
        press("Withdraw", "Withdrew")
        press("Map", role="link")
        expect(page.locator("#map")).to_have_attribute("data-points", "36")
        page.locator("#map a", has_text="a").click()
        press("Confirm these", "Confirmed")
        press("Merge")
        page.locator(".option", has_text="b").click()
        expect(page.locator("dialog")).to_contain_text("contradicts 1 earlier answer")
        press("Withdraw and go ahead", "Merged a into b")
        expect(page.locator(".card")).to_have_count(2)
        page.get_by_role("link", name="24 items").click()
        press("Split")
        page.locator("dialog").get_by_role("button", name="Split").click()
        press("Withdraw and go ahead", "Split b")
        expect(page.locator(".card")).to_have_count(3)


def test_an_answer_that_is_set_aside_is_shown_and_can_be_confirmed(page, tmp_path):
    with serve("table", tmp_path) as server:
        for a, b, same in [(0, 3, True), (3, 6, True), (0, 6, False)]:
            server.call("answer", {"a": a, "b": b, "same": same})
        (aside,) = server.call("answers?only=set_aside")["answers"]
        page.goto(server.url)
        expect(page.locator("#progress")).to_contain_text("estimated to be right")
        page.get_by_role("link", name="1 answer set aside").click()
        page.get_by_role("button", name="Confirm").click()
        page.get_by_role("button", name="Withdraw and go ahead").click()
        expect(page.locator("main")).to_contain_text("None yet")
        newest = server.call("answers")["answers"][0]
    assert [newest[key] for key in ("a", "b", "same")] == [aside[key] for key in ("a", "b", "same")]
    assert not newest["set_aside"]


def test_a_reply_that_breaks_off_is_not_taken_for_a_saved_answer(page, tmp_path):
    with serve("table", tmp_path) as server:
        page.route("**/api/answer", lambda route: route.fulfill(body='{"quest'))
        page.goto(server.url)
        pair = shown_pair(page)
        page.keyboard.press("y")
        expect(page.locator("#toast")).to_contain_text("may not have been saved")
        assert shown_pair(page) == pair
