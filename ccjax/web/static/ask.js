// The next question, in whichever form, and the sign of when to stop.

import { get, page, poll } from "./api.js";
import { fill, h } from "./dom.js";
import { preload } from "./items.js";
import { kindForm } from "./kind.js";
import { pairForm } from "./pair.js";
import { progressSign } from "./progress.js";
import { screenCapacity, screenForm } from "./screen.js";

export const FORMS = { pair: pairForm, screen: screenForm, kind: kindForm };

/** Sizes screens for the window, unless the person keeps to pairs. */
export function chooseForms(pairsOnly = localStorage.pairsOnly === "true") {
  localStorage.pairsOnly = pairsOnly;
  page.most = pairsOnly ? 0 : screenCapacity();
}

export function askView(root) {
  const question = h("#question");
  const progress = h("#progress");
  const toggle = h("input", { type: "checkbox", checked: !page.most, onchange: switchForms });
  fill(root, h("section#ask", {}, question,
    h("footer", {}, progress, h("label.switch.soft", {}, toggle, "Pairs only"))));

  let form, shownStep, progressTimer, revision;

  async function switchForms() {
    chooseForms(toggle.checked);
    toggle.blur();
    await poll();
    form = revision = null;
    update();
  }

  function update() {
    const { question: asked, step } = page.state;
    // A question stays until it is dealt with, even if items that have joined offer a better one.
    if (!form || shownStep !== step?.number) {
      shownStep = step?.number;
      form = asked ? FORMS[asked.form](question, asked) : finished(question);
      question.dataset.step = shownStep ?? 0;
    }
    if (revision !== page.state.revision) {
      revision = page.state.revision;
      clearTimeout(progressTimer);
      progressTimer = setTimeout(() => lookAhead().catch(() => (revision = null)), 30);
    }
  }

  async function lookAhead() {
    const asked = revision;
    progressSign(progress, await get("progress"));
    if (asked === revision) preload((await get("upcoming")).items);
  }

  return { update, key: (event) => form.key?.(event) };
}

function finished(root) {
  root.dataset.form = "none";
  fill(root, h("h1", {}, "Nothing is left to ask"),
    h("p.empty", {}, "Look through the ", h("a", { href: "#clusters" }, "clusters"), ", or export."));
  return {};
}
