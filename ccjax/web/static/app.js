// Starts the page: routes between the views, and keeps them current.

import { act, stage } from "./acting.js";
import { answersView } from "./answers.js";
import { get, page, poll, post, Refusal, updates } from "./api.js";
import { askView, chooseForms } from "./ask.js";
import { clustersView, clusterView } from "./clusters.js";
import { choices, dialog, fill, h, toast } from "./dom.js";
import { findView } from "./find.js";
import { openItem } from "./item.js";
import { mapView } from "./map.js";
import { reviewView } from "./review.js";

const VIEWS = {
  ask: askView, review: reviewView, clusters: clustersView, map: mapView, find: findView,
  answers: answersView,
};
const POLL_MS = 1500;
const [undoButton, exportButton, notice, newer] =
  ["undo", "export", "notice", "newer"].map((id) => document.getElementById(id));

// A view is drawn again only when the person does something, so that nothing moves under them.
let view, shownRevision;

stage.redraw = () => {
  stage.keep();
  return view.refresh?.();
};
stage.keep = () => {
  shownRevision = page.state.revision;
  showState();
};

async function route() {
  if (page.state.newer) await post("refresh");
  const [wanted, part] = location.hash.slice(1).split("/");
  const name = Object.hasOwn(VIEWS, wanted) ? wanted : "ask";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  document.querySelectorAll("dialog").forEach((open) => open.close());
  // Each view gets its own root, so that a late reply cannot draw over the next one.
  const root = h(".view");
  fill(document.querySelector("main"), root);
  view = name === "clusters" && part ? clusterView(root, Number(part)) : VIEWS[name](root, part);
  scrollTo(0, 0);
  await stage.redraw();
}

function showState() {
  const { step, revision, joined, total, trouble, learning } = page.state;
  undoButton.disabled = !step;
  undoButton.title = step ? `Undo: ${step.summary}` : "";
  document.getElementById("brand").classList.toggle("learning", learning);
  const joining = joined < total
    && `${joined.toLocaleString("en")} of ${total.toLocaleString("en")} items are ready. `
    + "The rest join while you answer.";
  showNotice(trouble || joining, Boolean(trouble), joined / total);
  view?.update?.();
  newer.hidden = !(view?.showsClusters && (page.state.newer || shownRevision !== revision));
}

function showNotice(text, isError, share = 0) {
  Object.assign(notice, { textContent: text, hidden: !text, className: isError ? "error" : "" });
  notice.style.setProperty("--share", share);
}

function showNotes() {
  const notes = document.getElementById("notes");
  notes.hidden = !page.info.notes.length;
  notes.onclick = () => dialog("How the data was read", (close) => [
    h("ul.scroll", {}, page.info.notes.map((note) => h("li", {}, note))),
    choices(close, "Close"),
  ]);
}

async function undo() {
  const { step } = page.state;
  view.beforeUndo?.();
  if (step && (await act("undo", { step: step.number }))) toast(`Undone: ${step.summary}`);
}

async function exportAll() {
  Object.assign(exportButton, { disabled: true, textContent: "Exporting…" });
  // What is exported is what is shown, so a view that is out of date is drawn again first.
  const written = async () => {
    await poll();
    if (shownRevision !== page.state.revision) await stage.redraw();
    return post("export", { revision: shownRevision });
  };
  const { folder, files, joined, total } = await written().finally(() =>
    Object.assign(exportButton, { disabled: false, textContent: "Export" }));
  const link = (name) => h("li", {}, h("a", { href: `export/${name}`, download: name }, name));
  await dialog("Exported", (close) => [
    h("p.soft", {}, "These files are in ", h("code", {}, folder), ". Click one to download it."),
    joined < total && h("p.aside", {}, "Some items have not joined yet, so they are missing here."),
    h("ul.files", {}, files.map(link)),
    choices(close, "Close"),
  ]);
}

function key(event) {
  if (event.altKey || event.defaultPrevented || document.querySelector("dialog")) return;
  const field = event.target.matches("input:not([type=checkbox])") && event.target;
  const name = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey) {
    if (name === "z" && !event.shiftKey && !field?.value) undo();
  } else if (name === "u" && !field) {
    undo();
  } else if (!event.repeat) {
    view.key?.(event);
  }
}

async function keepCurrent() {
  if (!document.hidden) await poll().catch((refusal) => showNotice(refusal.message, true));
  setTimeout(keepCurrent, POLL_MS);
}

addEventListener("unhandledrejection", (event) => {
  toast(event.reason.message, true);
  if (event.reason instanceof Refusal) event.preventDefault(); // The page itself is not at fault.
});
page.info = await get("info");
document.title = `${page.info.title} · ccjax`;
document.getElementById("title").textContent = page.info.title;
showNotes();
chooseForms();
updates.addEventListener("state", showState);
await poll();
addEventListener("hashchange", route);
addEventListener("keydown", key);
addEventListener("resize", () => chooseForms());
addEventListener("openitem", (event) => openItem(event.detail));
newer.querySelector("button").onclick = () => act("refresh");
undoButton.onclick = undo;
exportButton.onclick = exportAll;
setTimeout(keepCurrent, POLL_MS);
await route();
