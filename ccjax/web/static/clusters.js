// The gallery of all clusters, and one cluster's members with the ways to correct them.

import { act, stage, watchSeen } from "./acting.js";
import { get, page, post } from "./api.js";
import { announce, correct, correctAndGrow, pick, selectionActions } from "./corrections.js";
import { assign, choices, count, dialog, dot, fill, h, pager, segments, titleOf, toast } from "./dom.js";
import { gallery } from "./items.js";

/** Saving a name draws nothing again, so the next field can be typed into at once. */
function nameField(cluster) {
  if (cluster.number < 0) return [dot(-1), h("strong.name", {}, titleOf(cluster))];
  const field = h("input.name", {
    value: cluster.name,
    placeholder: titleOf({ ...cluster, name: "" }),
    ariaLabel: `Name of cluster ${cluster.number}`,
    title: "Click to name this cluster",
    maxLength: 200,
    onkeydown: (event) => event.key === "Enter" && field.blur(),
    async onchange() {
      try {
        const state = await post("name", { cluster: cluster.number, name: field.value });
        cluster.name = field.value;
        if (!state.followed) stage.keep();
        announce(state);
      } catch (refusal) {
        field.value = cluster.name;
        throw refusal;
      }
    },
  });
  return [dot(cluster.number), field];
}

export function clustersView(root) {
  let offset = 0;
  async function refresh(to = offset) {
    const listing = await get("clusters", { offset: to });
    offset = listing.offset;
    fill(root,
      h(".bar", {}, h("h1", {}, count(listing.n_clusters, "cluster")),
        h("span.soft", {}, "Click a title to name it, or an item to open it."),
        h(".spacer"), page.info.takes_words && h("button", { onclick: addKinds }, "Add a kind…")),
      h(`.cards.${page.info.kind}`, {}, listing.clusters.map(card)),
      pager(listing, refresh));
  }
  return { refresh, showsClusters: true };
}

async function addKinds() {
  const field = h("input", { placeholder: "cat, dog", ariaLabel: "Names of kinds", maxLength: 2000 });
  const accepted = await dialog("Add a kind", (close) => [
    h("p.soft", {}, "ccjax looks for items that suit these names. Your answers overrule it.",
      !page.info.describes && " The first time, it downloads a model of 1.5 GB."),
    // Left alone, the key would go on to press the button that gets the focus back.
    assign(field, { onkeydown: (event) => event.key === "Enter" && (event.preventDefault(), close(true)) }),
    choices(close, "Cancel", "Add"),
  ]);
  if (!accepted || !field.value.trim()) return;
  toast("Looking for them…");
  if (await act("kinds", { names: field.value })) page.info.describes = true;
}

function card(cluster) {
  const href = `#clusters/${cluster.number}`;
  const part = (caption, items) => items.length ? [h("h3", {}, caption), gallery(items)] : [];
  return h("article.card", { data: { cluster: cluster.number } },
    h("header", {}, nameField(cluster), h("a.size", { href }, count(cluster.size, "item"), " ›")),
    part("Typical", cluster.typical), part("Most doubtful", cluster.doubtful));
}

export function clusterView(root, number) {
  const selection = new Set();
  const actions = h(".actions.floating");
  let order = "doubtful", offset = 0, cluster, seen;

  async function refresh(to = offset) {
    try {
      cluster = await get(`clusters/${number}`, { order, offset: to });
    } catch (refusal) {
      if (refusal.status !== 404) throw refusal;
      return location.replace("#clusters");
    }
    offset = cluster.offset;
    selection.clear();
    const orders = { doubtful: "Doubtful first", typical: "Typical first" };
    fill(root,
      h(".bar", {},
        h("a.back", { href: "#clusters" }, "‹ All"),
        h("h1.named", {}, nameField(cluster)),
        h("span.soft", {}, count(cluster.total, "item")),
        h(".spacer"),
        segments(orders, order, (chosen) => ((order = chosen), refresh(0))),
        number >= 0 && h("button", { onclick: merge }, "Merge…"),
        number >= 0 && h("button", { onclick: split, disabled: cluster.total < 2 }, "Split…")),
      gallery(cluster.members, { selection, onchange: showActions, badges: "confidence" }),
      pager(cluster, refresh),
      actions);
    // Confirming covers only what has been on the screen.
    seen = watchSeen([...root.querySelectorAll("[data-item]")], showActions);
    showActions();
  }

  function showActions() {
    const rest = cluster.members.filter(({ item, confirmed }) => !confirmed && seen.has(item));
    const items = rest.map(({ item }) => item);
    const onclick = () => correct("confirm", { cluster: number, items });
    fill(actions, selection.size ? selectionActions(selection, number) : [
      h("span", {}, "Select any that do not belong."),
      h("button.primary", { disabled: !items.length, onclick },
        items.length ? `Confirm these ${items.length}` : "Nothing to confirm"),
    ]);
  }

  async function merge() {
    const target = await pick(`Merge ${titleOf(cluster)} into`, number, false);
    if (target && (await correct("merge", { cluster: number, into: target.number }))) {
      location.hash = "#clusters";
    }
  }

  async function split() {
    const { parts } = await get(`clusters/${number}/halves`);
    const kept = new Set(parts.flat().map(({ item }) => item));
    const accepted = await dialog(`Split ${titleOf(cluster)}`, (close) => [
      h("p.soft", {}, "The selected items start two clusters, and the rest follow whichever they "
        + "resemble. Deselect any that are on the wrong side."),
      h(".scroll", {}, parts.flatMap((part, at) =>
        [h("h3", {}, at ? "The other kind" : "One kind"), gallery(part, { selection: kept })])),
      choices(close, "Cancel", "Split"),
    ]);
    const [first, second] = parts.map((part) => part.map(({ item }) => item).filter((i) => kept.has(i)));
    if (accepted && (await correctAndGrow("split", { first, second }))) location.hash = "#clusters";
  }

  return { refresh, showsClusters: true };
}
