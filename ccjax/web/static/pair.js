// "Are these the same kind?"

import { act } from "./acting.js";
import { page } from "./api.js";
import { fill, h, keyed } from "./dom.js";
import { enlarged } from "./items.js";

const ROWS_IN_VIEW = 13;

export function pairForm(root, question) {
  const { a, b } = question;
  const answer = (same) => () => act("answer", { a: a.item, b: b.item, same });
  const junk = (item) => () => act("label", { item: item.item, name: null });
  const pair = h("#pair", { data: { pair: [a.item, b.item] } },
    a.cells ? comparison(question) : [a, b].map(enlarged));
  root.dataset.form = "pair";
  fill(root, h("h1", {}, "Are these the same kind?"), pair,
    h(".actions", {},
      keyed("button.same#same", "Same", "Y", answer(true)),
      keyed("button.different#different", "Different", "N", answer(false)),
      keyed("button#unsure", "Unsure", "S", answer(null)),
      h(".junk", {}, keyed("button#junk", "First is junk", "0", junk(a)),
        keyed("button", "Second", "9", junk(b)))));

  const actions = {
    y: answer(true), arrowleft: answer(true), n: answer(false), arrowright: answer(false),
    s: answer(null), arrowdown: answer(null), 0: junk(a), 9: junk(b),
  };
  const overflowing = () =>
    [...pair.querySelectorAll(".comparison, .words")].filter((e) => e.scrollHeight > e.clientHeight + 1);
  // Held arrows scroll too, which `key` is not told of.
  pair.tabIndex = -1;
  pair.onkeydown = (event) => {
    const top = { ArrowDown: 80, ArrowUp: -80 }[event.key];
    if (!top || !overflowing().length) return;
    event.preventDefault();
    overflowing().forEach((element) => element.scrollBy({ top }));
  };
  pair.focus({ preventScroll: true });

  function key(event) {
    if (event.key === "ArrowDown" && overflowing().length) return pair.onkeydown(event);
    const action = actions[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    action();
  }
  return { key };
}

function comparison({ a, b, differences }) {
  const rows = page.info.header.map((name, at) => ({ name, at, gap: differences[at] }));
  if (rows.length > 2 * ROWS_IN_VIEW) rows.sort((first, second) => second.gap - first.gap);
  const row = ({ name, at, gap }) =>
    h(gap ? "tr.differs" : "tr", { vars: { gap } },
      h("th", { title: name }, name), h("td", {}, a.cells[at]), h("td", {}, b.cells[at]),
      h("td.gap", {}, h("span")));
  const head = () =>
    h("tr", {}, h("td"), [a, b].map(({ id }) => h("th", { title: id }, id)), h("td.gap", {}, "Gap"));
  const table = (part) => h("table", {}, h("thead", {}, head()), h("tbody", {}, part.map(row)));
  // Many columns go into two halves, with the widest gaps at the top of both if they overflow.
  const inFirst = (at) => (rows.length > 2 * ROWS_IN_VIEW ? at % 2 === 0 : at < rows.length / 2);
  const parts = rows.length > ROWS_IN_VIEW && innerWidth > 900
    ? [true, false].map((first) => rows.filter((_, at) => inFirst(at) === first))
    : [rows];
  return h(".comparison", {}, parts.map(table));
}
