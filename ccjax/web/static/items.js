// Shows items: pictures and clips, texts, or table rows.

import { page } from "./api.js";
import { assign, dot, fill, h, percent, titleOf } from "./dom.js";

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

const LOST = "The file cannot be read any more. It may have been moved or deleted.";
const open = (item) => dispatchEvent(new CustomEvent("openitem", { detail: item.item }));

/** An item as large as its frame allows. Its thumbnail fills in if it is slow, or lost. */
export function enlarged(item) {
  if (item.cells) {
    const line = (name, at) => h("tr", {}, h("th", {}, name), h("td", {}, item.cells[at]));
    return h(".record", { tabIndex: 0 }, h("table", {}, h("tbody", {}, columnsOf(item).map(line))));
  }
  if (!item.picture) return h("figure", {}, h(".stage.words", { tabIndex: 0 }, h("p", {}, item.id)));
  const image = largeImage(item);
  const frame = h(".stage");
  const poster = !image.naturalWidth
    && h("img.poster", { src: mediaUrl(item, "small"), alt: "", onerror: () => poster.remove() });
  if (poster) image.addEventListener("load", () => poster.remove());
  image.addEventListener("error", () => image.replaceWith(h("p.lost", {}, LOST)));
  return h("figure", {}, fill(frame, poster, image),
    h("figcaption", {}, h("button.plain", { title: "Open", onclick: () => open(item) }, item.id)));
}

/** A small picture or text. A clip plays while it is pointed at, or all the time. */
export function thumb(item, playing = false) {
  if (!item.picture) {
    const cells = item.cells?.map((cell, at) => h("span.soft", {}, `\n${columnsOf(item)[at]}: ${cell}`));
    return h(".thumb.words", {}, h("span", {}, item.id, cells));
  }
  const resting = playing ? "tile" : "small";
  const onerror = () => image.replaceWith(h("p.lost", { title: LOST }, "File not found"));
  const image = h("img", { src: mediaUrl(item, resting), alt: item.id, loading: "lazy", onerror });
  const show = (size) => item.clip && !playing && (() => (image.src = mediaUrl(item, size)));
  const hover = { onpointerenter: show("tile"), onpointerleave: show(resting) };
  return h(".thumb", { title: item.id, ...hover }, image);
}

function opener(item) {
  const onclick = (event) => {
    event.stopPropagation();
    open(item);
  };
  return h("button.open", { type: "button", tabIndex: -1, title: "Open (O)", ariaLabel: "Open", onclick }, "⤢");
}

export const headRow = (item, first = "id") =>
  h("tr", {}, [first, ...columnsOf(item)].map((name) => h("th", { title: name }, name)));

export const tableRow = (item, first = h("th", {}, opener(item), item.id)) =>
  h("tr", {}, first, item.cells.map((cell) => h("td", { title: cell }, cell)));

const BADGES = {
  cluster: ({ cluster }) => h("span.badge", {}, dot(cluster.number), titleOf(cluster)),
  confidence: ({ confirmed, confidence }) => confirmed
    ? h("span.badge.confirmed", { title: "Confirmed by you" }, "✓")
    : h("span.badge", { title: "Confidence" }, percent(confidence)),
};

/**
 * Many items, under any examples `above` them. A click opens one or, given a Set of item numbers as
 * `selection`, adds or removes it.
 */
export function gallery(items, { selection, onchange, badges, above = [], playing } = {}) {
  const badge = (item) => badges && BADGES[badges](item);
  const shown = (item) => item.cells
    ? tableRow(item, h("th", {}, opener(item), badge(item), item.id))
    : h(".tile", {}, thumb(item, playing), badge(item), opener(item));
  const examples = above.map((item) => openable(shown(item), item));
  const elements = items.map((item) => openable(shown(item), item, !selection));
  elements.forEach((element, at) => (element.dataset.item = items[at].item));
  if (selection) selectable(elements, items.map(({ item }) => item), selection, onchange);
  if (page.info.kind === "table") {
    const head = h("thead", {}, headRow(items[0]), examples);
    return h(".rows", {}, h("table", {}, head, h("tbody", {}, elements)));
  }
  const tiles = (spec, some) => some.length > 0 && h(`${spec}.${page.info.kind}`, {}, some);
  return h(".gallery", {}, tiles(".tiles.above", examples), tiles(".tiles", elements));
}

function openable(element, item, byClick = true) {
  const onkeydown = (event) => {
    if (event.key !== "o" && !(byClick && event.key === "Enter")) return;
    event.preventDefault();
    open(item);
  };
  element.classList.add("openable");
  return assign(element, { tabIndex: 0, onkeydown, onclick: byClick && (() => open(item)) });
}

/** A click or Space toggles an item, Shift a range, and the arrows walk between them. */
function selectable(elements, items, selection, onchange) {
  const paint = () => elements.forEach((element, at) => (element.ariaChecked = selection.has(items[at])));
  let last = null;
  elements.forEach((element, at) => {
    const toggle = (event) => {
      const on = !selection.has(items[at]);
      const from = event.shiftKey && last !== null ? last : at;
      for (const item of items.slice(Math.min(from, at), Math.max(from, at) + 1)) {
        selection[on ? "add" : "delete"](item);
      }
      last = at;
      event.preventDefault();
      paint();
      onchange?.();
    };
    const onkeydown = (event) => {
      const across = elements.filter((other) => other.offsetTop === elements[0].offsetTop).length;
      const by = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
      if (event.key === " ") toggle(event);
      if (!by) return;
      event.preventDefault();
      elements[at + by]?.focus();
    };
    assign(element, { role: "checkbox", onclick: toggle, onkeydown });
  });
  paint();
}

const VERDICTS = { true: "same", false: "different", null: "unsure" };

/** One stored answer: two items with the verdict between them, or an item and its kind. */
export function pairing(answer, ...more) {
  const { a, b, label } = answer;
  const verdict = VERDICTS[answer.same];
  const sign = b ? h(`span.verdict.${verdict}`, {}, verdict) : h("span.verdict.label", {}, label);
  const parts = a.cells ? [sign, gallery([a, b].filter(Boolean))] : [gallery([a]), sign, b && gallery([b])];
  return h(".pairing", { data: { answer: answer.number } }, h(".both", {}, parts), more);
}
