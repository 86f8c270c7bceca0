// The question, and the figures that say when to stop.

import { get, page, post } from "./api.js";
import { count, fill, h, percent } from "./dom.js";
import { preload, stage } from "./items.js";

const ANSWERS = [
  { id: "same", text: "Same", same: true, keys: ["y", "arrowleft"] },
  { id: "different", text: "Different", same: false, keys: ["n", "arrowright"] },
  { id: "unsure", text: "Unsure", same: null, keys: ["s", "arrowdown"] },
];
// Nobody judges a new pair this fast, so the same answer again is a key that bounced.
const BOUNCE_MS = 200;
const ROWS_IN_VIEW = 13;

export function askView(root) {
  const pair = h("#pair");
  const progress = h("#progress");
  const buttons = ANSWERS.map((choice) =>
    h(`button.${choice.id}#${choice.id}`, { onclick: (event) => answer(choice, event) },
      choice.text, h("kbd", {}, choice.keys[0].toUpperCase())));
  const heading = h("h1");
  const controls = h("#answers", {}, buttons);
  fill(root, h("section#ask", {}, heading, pair, controls, progress));

  let shown, shownAt, busy, previous, progressTimer, revision;

  async function answer(choice, event) {
    const bounced = previous?.choice === choice && event.timeStamp - previous.at < BOUNCE_MS;
    const doubleClicked = event.detail > 1 && event.timeStamp - shownAt < 2 * BOUNCE_MS;
    if (busy || bounced || doubleClicked || !shown) return;
    previous = { choice, at: event.timeStamp };
    busy = true;
    clearTimeout(progressTimer);
    buttons[ANSWERS.indexOf(choice)].animate({ scale: [0.95, 1] }, 160);
    try {
      await post("answer", { a: shown.a.item, b: shown.b.item, same: choice.same });
    } finally {
      busy = false;
    }
  }

  function update() {
    const { question, step } = page.state;
    // A pair stays until it is dealt with, even if learning has since found a better one.
    if (!shown || pair.dataset.step !== String(step?.number)) {
      shown = question;
      shownAt = performance.now();
      Object.assign(pair.dataset, { step: step?.number, pair: [shown?.a.item, shown?.b.item] });
      heading.textContent = shown ? "Are these the same kind?" : "Nothing is left to ask";
      controls.hidden = !shown;
      fill(pair, !shown ? finished() : shown.a.cells ? comparison(shown) : sideBySide(shown));
    }
    if (revision !== page.state.revision) {
      revision = page.state.revision;
      clearTimeout(progressTimer);
      progressTimer = setTimeout(() => lookAhead().catch(() => (revision = null)), 30);
    }
  }

  async function lookAhead() {
    const asked = revision;
    fill(progress, figures(await get("progress")));
    if (asked === revision && !busy) preload((await get("upcoming")).items);
  }

  function key(event) {
    const choice = ANSWERS.find(({ keys }) => keys.includes(event.key.toLowerCase()));
    if (!choice) return;
    event.preventDefault();
    answer(choice, event);
  }

  update();
  return { update, key };
}

const finished = () =>
  h("p.empty", {}, "Look through the ", h("a", { href: "#clusters" }, "clusters"), ", or export.");

const sideBySide = ({ a, b }) =>
  [a, b].map((item) =>
    h("figure", {}, stage(item), item.picture && h("figcaption", { title: item.id }, item.id)));

function comparison({ a, b, differences }) {
  const rows = page.info.header.map((name, at) => ({ name, at, gap: differences[at] }));
  if (rows.length > 2 * ROWS_IN_VIEW) rows.sort((first, second) => second.gap - first.gap);
  const row = ({ name, at, gap }) =>
    h(gap ? "tr.differs" : "tr", { vars: { gap } },
      h("th", { title: name }, name), h("td", {}, a.cells[at]), h("td", {}, b.cells[at]),
      h("td.gap", {}, h("span")));
  const head = () =>
    h("tr", {}, h("td"), h("th", {}, a.id), h("th", {}, b.id), h("td.gap", {}, "Gap"));
  const table = (part) => h("table", {}, h("thead", {}, head()), h("tbody", {}, part.map(row)));
  // Many columns go into two halves, with the widest gaps at the top of both if they overflow.
  const inFirst = (at) => (rows.length > 2 * ROWS_IN_VIEW ? at % 2 === 0 : at < rows.length / 2);
  const parts = rows.length > ROWS_IN_VIEW && innerWidth > 900
    ? [true, false].map((first) => rows.filter((_, at) => inFirst(at) === first))
    : [rows];
  return h(".comparison", {}, parts.map(table));
}

function figures(progress) {
  const { n_answers, n_clusters, n_items, n_recent, n_predicted, n_moved, n_doubtful } = progress;
  const figure = (value, caption, share) =>
    h(".figure", {}, h("strong", {}, value), h("span.soft", {}, caption),
      share !== undefined && h(".meter", { vars: { share } }));
  return [
    h(".figures", {},
      figure(count(n_answers, "answer"), count(n_clusters, "cluster")),
      figure(n_recent ? `${n_predicted} of ${n_recent}` : "–", "recent answers foreseen",
        n_recent ? n_predicted / n_recent : 0),
      figure(n_moved?.toLocaleString("en") ?? "–", "items moved lately",
        n_moved === null ? 0 : 1 - n_moved / n_items),
      figure(n_doubtful.toLocaleString("en"), "items in doubt", 1 - n_doubtful / n_items),
      figure(percent(progress.accuracy), "estimated to be right", progress.accuracy)),
    h(progress.settled ? "p.advice.settled" : "p.advice", {}, progress.advice, " ",
      progress.n_set_aside > 0 && h("a.aside", { href: "#answers/set_aside" },
        `${count(progress.n_set_aside, "answer")} set aside ›`)),
  ];
}
