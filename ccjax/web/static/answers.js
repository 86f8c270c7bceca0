// Everything that has been said, newest first, to be changed or withdrawn.

import { get } from "./api.js";
import { correct } from "./corrections.js";
import { count, fill, h, pager, segments } from "./dom.js";
import { pairing } from "./items.js";

const FILTERS = { asked: "Asked", set_aside: "Set aside", unsure: "Unsure", others: "Other links" };
const ORIGINS = {
  answer: "Asked", revise: "Changed", known: "From a file", name: "From naming",
  label: "From naming", junk: "From marking junk",
  move: "From a move", merge: "From a merge", split: "From a split", confirm: "Confirmed",
};

export function answersView(root, filter) {
  let only = Object.hasOwn(FILTERS, filter) ? filter : "asked", offset = 0;
  async function refresh(to = offset) {
    const listing = await get("answers", { only, offset: to });
    offset = listing.offset;
    fill(root,
      h(".bar", {}, h("h1", {}, count(listing.n_answers, "answer")), h(".spacer"),
        segments(FILTERS, only, (chosen) => ((only = chosen), refresh(0)))),
      listing.total ? h(".pairings", {}, listing.answers.map(entry)) : h("p.empty", {}, "None yet."),
      pager(listing, refresh));
  }
  return { refresh };
}

function entry(answer) {
  if (!answer.b) return pairing(answer, h("span.about.soft", {}, "Open the item to correct it."));
  const revise = (same) => () => correct("revise", { answer: answer.number, same });
  const change = (same, text) => answer.same !== same && h("button", { onclick: revise(same) }, text);
  const origin = answer.set_aside
    ? h("span.aside", {}, "Set aside: other answers contradict it")
    : h("span.soft", {}, ORIGINS[answer.origin]);
  return pairing(answer,
    h(".about", {}, origin,
      h(".changes", {},
        answer.set_aside && h("button.primary", { onclick: revise(answer.same) }, "Confirm"),
        change(true, "Make same"), change(false, "Make different"),
        h("button", { onclick: () => correct("withdraw", { answer: answer.number }) }, "Withdraw"))));
}
