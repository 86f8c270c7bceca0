// Finds items by their name, text or cells, or by their likeness to one.

import { get, page } from "./api.js";
import { selectionActions } from "./corrections.js";
import { count, fill, h, pager } from "./dom.js";
import { gallery } from "./items.js";

const TYPING_MS = 200;

export function findView(root, like) {
  const selection = new Set();
  const [results, actions, total] = [h(".results"), h(".actions.floating", { hidden: true }), h("span.soft")];
  let offset = 0, timer, latest = 0;
  const field = h("input.search", {
    type: "search", placeholder: `A file name, ${page.info.describes ? "a description" : "some words"} or a cell`,
    ariaLabel: "Search",
    oninput() {
      clearTimeout(timer);
      timer = setTimeout(() => refresh(0), TYPING_MS);
    },
  });
  fill(root, h(".bar", {}, like ? h("h1", {}, "More like this") : field, total), results, actions);
  field.focus();

  function showActions() {
    fill(actions, selectionActions(selection)).hidden = !selection.size;
  }

  async function refresh(to = offset) {
    const asked = ++latest;
    const found = await get("found", { offset: to, ...(like ? { like } : { words: field.value }) });
    if (asked !== latest) return;
    offset = found.offset;
    selection.clear();
    total.textContent = like ? "The most similar come first."
      : count(found.n_matches, "item") + (found.total > found.n_matches ? " with those words, then the nearest in meaning" : "");
    const options = { selection, onchange: showActions, badges: "cluster", above: like ? [found.example] : [] };
    fill(results, found.total ? gallery(found.members, options) : h("p.empty", {}, "Nothing was found."),
      pager(found, refresh));
    showActions();
  }
  return { refresh, showsClusters: true };
}
