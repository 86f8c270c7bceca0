// Starts the page: routes between the views, and keeps them current.

import { answersView } from "./answers.js";
import { get, page, poll, post, Refusal, updates } from "./api.js";
import { askView } from "./ask.js";
import { clustersView, clusterView } from "./clusters.js";
import { choices, dialog, fill, h, toast } from "./dom.js";
import { mapView } from "./map.js";

const VIEWS = { ask: askView, clusters: clustersView, map: mapView, answers: answersView };
const POLL_MS = 1500;
const [undoButton, exportButton, notice, newer] =
  ["undo", "export", "notice", "newer"].map((id) => document.getElementById(id));

let view, shown;

/** Draws the view anew. It then shows the state that the server last spoke of. */
function redraw() {
  shown = { step: page.state.step?.number, revision: page.state.revision };
  newer.hidden = !(page.state.newer && view.refresh);
  return view.refresh?.();
}

async function showNewer() {
  await post("refresh");
  await redraw();
}

async function route() {
  if (page.state.newer) await post("refresh");
  const [wanted, part] = location.hash.slice(1).split("/");
  const name = Object.hasOwn(VIEWS, wanted) ? wanted : "ask";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  // Each view gets its own root, so that a late reply cannot draw over the next one.
  const root = h(".view");
  fill(document.querySelector("main"), root);
  view = name === "clusters" && part ? clusterView(root, Number(part)) : VIEWS[name](root, part);
  redraw();
  scrollTo(0, 0);
}

function showState() {
  const { step, joined, total, trouble, learning } = page.state;
  undoButton.disabled = !step;
  undoButton.title = step ? `Undo: ${step.summary}` : "";
  document.getElementById("brand").classList.toggle("learning", learning);
  const joining = joined < total
    && `${joined.toLocaleString("en")} of ${total.toLocaleString("en")} items are ready. `
    + "The rest join while you answer.";
  showNotice(trouble || joining, Boolean(trouble), joined / total);
  view?.update?.();
  // Galleries follow what the person does, and do not reshuffle under them as learning goes on.
  if (view && shown.step !== step?.number) redraw();
  newer.hidden = !(view?.refresh && (page.state.newer || shown.revision !== page.state.revision));
}

function showNotice(text, isError, share = 0) {
  Object.assign(notice, { textContent: text, hidden: !text, className: isError ? "error" : "" });
  notice.style.setProperty("--share", share);
}

let undoing = false;
async function undo() {
  const { step } = page.state;
  if (!step || undoing) return;
  undoing = true;
  await post("undo", { step: step.number }).finally(() => (undoing = false));
  toast(`Undone: ${step.summary}`);
}

async function exportAll() {
  Object.assign(exportButton, { disabled: true, textContent: "Exporting…" });
  // What is exported is what is shown, so a view that is out of date is drawn again first.
  const written = async () => {
    await poll();
    if (shown.revision !== page.state.revision) await redraw();
    return post("export", { revision: shown.revision });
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
  const typing = event.target.matches("input") || document.querySelector("dialog");
  if (typing || event.repeat || event.altKey) return;
  const modified = event.ctrlKey || event.metaKey;
  if (event.key.toLowerCase() === (modified ? "z" : "u")) undo();
  else if (!modified) view.key?.(event);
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
updates.addEventListener("state", showState);
await poll();
await route();
addEventListener("hashchange", route);
addEventListener("keydown", key);
newer.querySelector("button").onclick = showNewer;
undoButton.onclick = undo;
exportButton.onclick = exportAll;
setTimeout(keepCurrent, POLL_MS);
