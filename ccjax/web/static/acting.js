// No action may land on something that was not seen. Every step that changes the work passes here.

import { post } from "./api.js";

// Nobody judges something new this fast, so the same input again is a key that bounced.
const BOUNCE_MS = 200;
const DOUBLE_CLICK_MS = 450;

/** The page sets these. `redraw` shows the new state; `keep` takes what is shown for current. */
export const stage = { redraw: null, keep: null };
let busy = false, doneAt = -Infinity, lastKey = {};

/** Sends a step and shows its result. Resolves to the new state, or to null if one is under way. */
export async function act(path, body) {
  if (busy) return null;
  busy = true;
  try {
    const state = await post(path, body);
    await stage.redraw();
    return state;
  } finally {
    busy = false;
    doneAt = performance.now();
  }
}

function drop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

addEventListener("click", (event) => {
  const isSecond = event.detail > 1 && (busy || event.timeStamp - doneAt < DOUBLE_CLICK_MS);
  if (isSecond) drop(event);
}, true);

addEventListener("keydown", (event) => {
  const moves = /^(Arrow(Up|Down)|Page|Tab|Backspace)/.test(event.key);
  const types = event.target.matches("input") && event.key !== "Enter" && event.target.value;
  const walks = event.key.startsWith("Arrow") && event.target.matches("[role=checkbox]");
  if (moves || types || walks) return;
  const bounced = event.key === lastKey.key && doneAt > lastKey.timeStamp
    && event.timeStamp - lastKey.timeStamp < BOUNCE_MS;
  if (event.repeat || bounced) drop(event);
  else lastKey = event;
}, true);

/**
 * Follows which of some elements have been wholly on the screen, clear of any bars.
 * Returns the set of their item numbers, which grows as the person scrolls.
 */
export function watchSeen(elements, onchange) {
  const seen = new Set();
  const stop = new AbortController();
  function look() {
    if (!elements[0]?.isConnected) return stop.abort();
    const top = document.getElementById("top").getBoundingClientRect().bottom;
    const bottom = document.querySelector(".actions")?.getBoundingClientRect().top ?? innerHeight;
    const size = seen.size;
    for (const element of elements) {
      const box = element.getBoundingClientRect();
      if (box.top >= top - 4 && box.bottom <= Math.min(bottom, innerHeight) + 4) {
        seen.add(Number(element.dataset.item));
      }
    }
    if (seen.size > size) onchange?.();
  }
  for (const type of ["scroll", "resize"]) addEventListener(type, look, { signal: stop.signal });
  requestAnimationFrame(look);
  return seen;
}
