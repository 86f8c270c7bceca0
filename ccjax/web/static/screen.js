// "Which of these are the same kind?"

import { act, watchSeen } from "./acting.js";
import { page } from "./api.js";
import { fill, h, keyed, toast } from "./dom.js";
import { gallery } from "./items.js";

const MOST = 24;
const GAP = 8;

/** The columns, rows and tile size that leave a screen wholly in view. */
function layout() {
  const { kind, clips } = page.info;
  const isNarrow = innerWidth <= 680;
  const width = Math.min(innerWidth, 1228) - (isNarrow ? 24 : 48);
  const height = innerHeight - (isNarrow ? 305 : 235);
  if (kind === "table") return { columns: 1, rows: Math.floor(height / 27) - 5 };
  if (kind === "text") {
    return { columns: Math.floor(width / 290) || 1, rows: Math.floor(height / (68 + GAP)) - 1 };
  }
  const columns = Math.floor(width / (clips ? (isNarrow ? 115 : 170) : isNarrow ? 88 : 128));
  const side = Math.min(width / columns, height / 3);
  return { columns, rows: Math.floor(height / side) - 1, side: side - GAP };
}

export function screenCapacity() {
  const { columns, rows } = layout();
  return Math.max(2, Math.min(columns * rows, MOST - (MOST % columns)));
}

/** Without an `item`, it asks which are of no kind. `onrejected` hears of those left unticked. */
export function screenForm(root, question, onrejected) {
  const { item, name, examples, others, presumed } = question;
  const all = others.map((other) => other.item);
  const same = new Set(presumed ? all : []), junk = new Set();
  const tiles = gallery(others, { selection: same, onchange: paint, above: examples, playing: true });
  const elements = [...tiles.querySelectorAll("[role=checkbox]")];
  const done = h("button.primary#done", { onclick: submit });
  const hint = presumed ? "Untick any that are not." : "Tick those that are.";
  const heading = item === null ? "Which of these are junk?"
    : name ? `Which of these are ${name}?` : "Which of these are the same kind?";
  const { columns, side } = layout();
  root.dataset.form = "screen";
  fill(root, h("h1", {}, heading, " ", h("span.soft", {}, hint)),
    h("#screen", { data: { item }, vars: { columns, side: `${side}px` } }, tiles),
    h(".actions", {}, done,
      keyed("button", "All or none", "A", flip),
      item !== null && keyed("button#unsure", "Unsure", "S", unsure),
      item !== null && keyed("button#junk", "Junk", "0", markJunk)));
  let pointed = null; // The tile that Junk is about: the last one touched or walked to.
  tiles.addEventListener("focusin", (event) => (pointed = event.target.closest("[role=checkbox]")));
  const seen = watchSeen(elements, paint);
  const inSight = () => all.filter((other) => seen.has(other));

  function paint() {
    for (const element of elements) {
      const other = Number(element.dataset.item);
      if (same.has(other)) junk.delete(other);
      element.ariaChecked = same.has(other);
      element.classList.toggle("junk", junk.has(other));
    }
    const ticked = inSight().filter((other) => same.has(other)).length;
    fill(done, `Done: ${ticked} of ${seen.size}`, h("kbd", {}, "↵"));
  }

  function flip() {
    const on = same.size < all.length / 2;
    all.forEach((other) => same[on ? "add" : "delete"](other));
    paint();
  }

  function markJunk() {
    if (!pointed) return toast("First go to the item that is junk, with a tap or the arrow keys.");
    const other = Number(pointed.dataset.item);
    same.delete(other);
    if (!junk.delete(other)) junk.add(other);
    paint();
  }

  const send = (reply) =>
    act("screen", { item, same: [], different: [], unsure: [], junk: [], ...reply });

  function submit() {
    const ticked = inSight().filter((other) => same.has(other));
    const different = inSight().filter((other) => !same.has(other) && !junk.has(other));
    onrejected?.(different);
    return send(item === null ? { junk: ticked } : { same: ticked, different, junk: [...junk] });
  }

  function unsure() {
    return send({ unsure: inSight() });
  }

  function key(event) {
    const isOnButton = event.key === "Enter" && event.target.matches("button, a, summary");
    const action = event.key.startsWith("Arrow") ? () => elements[0].focus()
      : { enter: submit, a: flip, ...(item !== null && { s: unsure, 0: markJunk }) }[event.key.toLowerCase()];
    if (!action || isOnButton) return;
    event.preventDefault();
    action();
  }

  paint();
  return { key };
}
