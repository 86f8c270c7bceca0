// Goes through what no answer confirms, the most doubtful first, until enough of it is right.

import { get, page } from "./api.js";
import { count, fill, h, segments } from "./dom.js";
import { kindForm } from "./kind.js";
import { progressSign } from "./progress.js";
import { screenCapacity, screenForm } from "./screen.js";

const GOALS = { 0.95: "95%", 0.98: "98%", 0.99: "99%", "1.0": "All" };

export function reviewView(root) {
  const question = h("#question");
  const progress = h("#progress");
  const goals = h(".switch.soft");
  fill(root, h("section#ask", {}, question, h("footer", {}, progress, goals)));

  // Items that a screen has turned away are asked about at once, while they are fresh in mind.
  let form = {}, rejected = [];

  async function refresh() {
    const goal = localStorage.goal ?? "0.98";
    const next = rejected.length ? get(`kinds/${rejected[0]}`) : get("review", { most: screenCapacity() });
    const [{ question: asked }, figures] = await Promise.all([next, get("progress")]);
    const isEnough = !rejected.length && figures.settled && figures.accuracy >= Number(goal) && goal < 1;
    fill(goals, "Until", segments(GOALS, goal, (chosen) => ((localStorage.goal = chosen), refresh())));
    progressSign(progress, figures, h("p.advice", {},
      `You have confirmed ${figures.n_confirmed.toLocaleString("en")} of ${count(figures.n_items, "item")}.`));
    if (!asked || isEnough) form = finished(asked ? `At least ${GOALS[goal]} should now be right` : "You have seen every item");
    else if (asked.form === "kind") form = kindForm(question, asked, () => (rejected = rejected.filter((i) => i !== asked.item.item)));
    else form = screenForm(question, asked, (items) => (rejected = items));
    question.dataset.step = page.state.step?.number ?? 0;
  }

  function finished(heading) {
    question.dataset.form = "none";
    const onclick = () => document.getElementById("export").click();
    fill(question, h(".empty", {}, h("h1", {}, heading), h("button.primary", { onclick }, "Export the results")));
    return {};
  }

  return { refresh, key: (event) => form.key?.(event), beforeUndo: () => (rejected = []) };
}
