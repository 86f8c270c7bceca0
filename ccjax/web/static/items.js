// Shows items: pictures and clips, texts, or table rows.

import { page } from "./api.js";
import { assign, h, percent } from "./dom.js";

export const mediaUrl = (item, size) => `media/${page.info.key}/${item.item}/${size}`;

const columnsOf = (item) => item.columns.map((at) => page.info.header[at]);

const large = new Map();

/** An item's large picture, which starts loading when it is first asked for. */
function largeImage(item) {
  // Beyond a few times its own size, a picture gets harder to recognise, not easier.
  const onload = () => image.style.setProperty("--most", `${3.5 * image.naturalHeight}px`);
  const onerror = () => large.delete(item.item);
  const src = mediaUrl(item, "large");
  const image = large.get(item.item) ?? h("img", { src, alt: item.id, onload, onerror });
  large.delete(item.item);
  large.set(item.item, image);
  if (large.size > 100) large.delete(large.keys().next().value);
  return image;
}

let wanted = [], preloading = false;

/** Loads pictures one by one, so that an answer never queues behind them for a connection. */
export async function preload(items) {
  wanted = items.filter((item) => item.picture);
  if (preloading) return;
  preloading = true;
  while (wanted.length) await largeImage(wanted.shift()).decode().catch(() => {});
  preloading = false;
}

/** An item as large as its frame allows. Its thumbnail fills in if it is slow to arrive. */
export function stage(item) {
  if (!item.picture) return h(".stage.words", {}, h("p", {}, item.id));
  const image = largeImage(item);
  const poster = !image.naturalWidth && h("img.poster", { src: mediaUrl(item, "small"), alt: "" });
  if (poster) image.addEventListener("load", () => poster.remove());
  return h(".stage", {}, poster, image);
}

/** A small picture or text. A clip plays while it is pointed at. */
export function thumb(item) {
  if (!item.picture) {
    const cells = item.cells?.map((cell, at) => h("span.soft", {}, `\n${columnsOf(item)[at]}: ${cell}`));
    return h(".thumb.words", { title: item.id }, h("span", {}, item.id, cells));
  }
  const image = h("img", { src: mediaUrl(item, "small"), alt: item.id, loading: "lazy" });
  const show = (size) => item.clip && (() => (image.src = mediaUrl(item, size)));
  const hover = { onpointerenter: show("large"), onpointerleave: show("small") };
  return h(".thumb", { title: item.id, ...hover }, image);
}

/** Many items. With `selection`, a Set of item numbers, a click adds or removes one. */
export function gallery(items, { selection, onchange, badges = false } = {}) {
  const elements = [];
  let last = null;
  const paint = () =>
    elements.forEach((element, at) => (element.ariaChecked = selection.has(items[at].item)));

  function selectable(element, at) {
    element.dataset.item = items[at].item;
    if (!selection) return element;
    const toggle = (event) => {
      const on = !selection.has(items[at].item);
      const from = event.shiftKey && last !== null ? last : at;
      for (const { item } of items.slice(Math.min(from, at), Math.max(from, at) + 1)) {
        selection[on ? "add" : "delete"](item);
      }
      last = at;
      event.preventDefault();
      paint();
      onchange?.();
    };
    const onkeydown = (event) => event.key === " " && toggle(event);
    elements.push(element);
    return assign(element, { role: "checkbox", tabIndex: 0, onclick: toggle, onkeydown });
  }

  const badge = (item) =>
    item.settled
      ? h("span.badge.settled", { title: "Placed by your answers" }, "✓")
      : h("span.badge", { title: "Confidence" }, percent(item.confidence));
  const tile = (item, at) => selectable(h(".tile", {}, thumb(item), badges && badge(item)), at);
  const row = (item, at) =>
    selectable(h("tr", {},
      badges && h("td", {}, badge(item)),
      h("th", {}, item.id),
      item.cells.map((cell) => h("td", { title: cell }, cell))), at);

  let result;
  if (page.info.kind === "table") {
    const names = ["id", ...columnsOf(items[0])];
    const head = h("tr", {}, badges && h("td"), names.map((name) => h("th", { title: name }, name)));
    const table = h("table", {}, h("thead", {}, head), h("tbody", {}, items.map(row)));
    result = h(".rows", {}, table);
  } else {
    result = h(`.tiles.${page.info.kind}`, {}, items.map(tile));
  }
  if (selection) paint();
  return result;
}

const VERDICTS = { true: "same", false: "different", null: "unsure" };

/** One stored answer: two items with the verdict between them. */
export function pairing(answer, ...more) {
  const verdict = VERDICTS[answer.same];
  const sign = h(`span.verdict.${verdict}`, {}, verdict);
  const { a, b } = answer;
  return h(".pairing", { data: { answer: answer.number } },
    h(".both", {}, a.cells ? [sign, gallery([a, b])] : [thumb(a), sign, thumb(b)]), more);
}
