// Sends corrections, and lets the person choose where one needs a decision.

import { act } from "./acting.js";
import { get, page } from "./api.js";
import { choices, count, dialog, dot, fill, h, titleOf, toast } from "./dom.js";
import { pairing, thumb } from "./items.js";

/** Resolves to whether the correction was made. */
export async function correct(path, body) {
  try {
    const state = await act(path, body);
    if (state) announce(state);
    return Boolean(state);
  } catch (refusal) {
    const { objections, total } = refusal.body ?? {};
    if (!objections) throw refusal;
    const overrule = await dialog(`This contradicts ${count(total, "earlier answer")}`, (close) => [
      h("p.soft", {}, "Going ahead withdraws what is shown here. Undo brings it back."),
      h(".scroll.pairings", {}, objections.map((answer) => pairing(answer))),
      choices(close, "Keep my earlier answers", "Withdraw and go ahead"),
    ]);
    return Boolean(overrule) && correct(path, { ...body, overrule });
  }
}

export const announce = ({ outcome, followed }) =>
  toast(followed ? `${outcome}. ${count(followed, "other item")} followed.` : outcome);

/** A correction that starts a cluster. It offers to raise a count that has no room for one. */
export async function correctAndGrow(path, body) {
  const told = page.state.count;
  if (!told || (await get("progress")).n_clusters < told) return correct(path, body);
  const grow = await dialog(`You said that there are ${count(told, "kind")}`, (close) => [
    h("p.soft", {}, "This makes one more. Undo lowers the count again."),
    choices(close, "Cancel", `Raise the count to ${told + 1}`),
  ]);
  return Boolean(grow) && correct(path, { ...body, grow });
}

export async function moveTo(items, current) {
  const target = await pick(`Move ${count(items.length, "item")} to`, current, true);
  if (!target) return;
  await (target.number === null ? correctAndGrow : correct)("move", { items, cluster: target.number });
}

export const selectionActions = (selection, current) => [
  h("span", {}, `${selection.size} selected`),
  current !== -1 && h("button", { onclick: () => correct("move", { items: [...selection], cluster: -1 }) }, "Junk"),
  h("button.primary", { onclick: () => moveTo([...selection], current) }, "Move to…"),
];

/** Lets the person choose another cluster. A new one has the number null. */
export async function pick(heading, current, offerNew) {
  const others = (await get("covers")).clusters.filter(({ number }) => number !== current);
  return dialog(heading, (close) => {
    const option = (cluster) =>
      h("button.option", { onclick: () => close(cluster), data: { cluster: cluster.number } },
        cluster.cover.picture && thumb(cluster.cover),
        h("span", {}, h("strong", {}, dot(cluster.number), titleOf(cluster)),
          h("span.soft", {}, count(cluster.size, "item")),
          page.info.kind === "text" && h("span.soft", { title: cluster.cover.id }, cluster.cover.id)));
    const list = h(".scroll.options");
    const show = (text) => fill(list,
      offerNew && h("button.option.new", { onclick: () => close({ number: null }) }, "+ A new cluster"),
      others.filter((cluster) => titleOf(cluster).toLowerCase().includes(text)).map(option));
    show("");
    const oninput = (event) => show(event.target.value.toLowerCase());
    const search = h("input", { type: "search", placeholder: "Find a cluster", oninput });
    return [others.length > 12 && search, list, choices(close, "Cancel")];
  });
}
