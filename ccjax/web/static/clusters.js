// The gallery of all clusters, and one cluster's members with the ways to correct them.

import { get, page } from "./api.js";
import { correct } from "./corrections.js";
import { choices, count, dialog, dot, fill, h, pager, segments, titleOf } from "./dom.js";
import { gallery, thumb } from "./items.js";

function nameField(cluster) {
  const field = h("input.name", {
    value: cluster.name,
    placeholder: `Cluster ${cluster.number}`,
    ariaLabel: `Name of cluster ${cluster.number}`,
    title: "Click to name this cluster",
    maxLength: 200,
    onkeydown: (event) => event.key === "Enter" && field.blur(),
    async onchange() {
      const name = field.value;
      field.value = cluster.name;
      await correct("name", { cluster: cluster.number, name });
    },
  });
  return [dot(cluster.number), field];
}

export function clustersView(root) {
  let offset = 0;
  async function refresh(to = offset) {
    const listing = await get("clusters", { offset: to });
    offset = listing.offset;
    const focused = document.activeElement.ariaLabel;
    fill(root,
      h(".bar", {}, h("h1", {}, count(listing.total, "cluster")),
        h("span.soft", {}, "Click a title to name it, or the items to correct them.")),
      h(`.cards.${page.info.kind}`, {}, listing.clusters.map(card)),
      pager(listing, refresh));
    [...root.querySelectorAll("input")].find((field) => field.ariaLabel === focused)?.focus();
  }
  return { refresh };
}

function card(cluster) {
  const href = `#clusters/${cluster.number}`;
  const part = (caption, items) => items.length ? [h("h3", {}, caption), gallery(items)] : [];
  return h("article.card", { data: { cluster: cluster.number } },
    h("header", {}, nameField(cluster), h("a.size", { href }, count(cluster.size, "item"), " ›")),
    h("a.members", { href, tabIndex: -1 },
      part("Typical", cluster.typical), part("Most doubtful", cluster.doubtful)));
}

export function clusterView(root, number) {
  const selection = new Set();
  const actions = h("#actions");
  let order = "doubtful", offset = 0, cluster;

  // Confirming covers only what has been on the screen.
  const seen = new Set();
  const watcher = new IntersectionObserver((sightings) => {
    for (const { target, isIntersecting } of sightings) {
      if (isIntersecting) seen.add(Number(target.dataset.item));
    }
    showActions();
  }, { rootMargin: "0px 100% -60px" });

  async function refresh(to = offset) {
    try {
      cluster = await get(`clusters/${number}`, { order, offset: to });
    } catch (refusal) {
      if (refusal.status !== 404) throw refusal;
      return location.replace("#clusters");
    }
    offset = cluster.offset;
    selection.clear();
    seen.clear();
    watcher.disconnect();
    const orders = { doubtful: "Doubtful first", typical: "Typical first" };
    fill(root,
      h(".bar", {},
        h("a.back", { href: "#clusters" }, "‹ All"),
        h("h1.named", {}, nameField(cluster)),
        h("span.soft", {}, count(cluster.total, "item")),
        h(".spacer"),
        segments(orders, order, (chosen) => ((order = chosen), refresh(0))),
        h("button", { onclick: merge }, "Merge…"),
        h("button", { onclick: split, disabled: cluster.total < 2 }, "Split…")),
      gallery(cluster.members, { selection, onchange: showActions, badges: true }),
      pager(cluster, refresh),
      actions);
    root.querySelectorAll("[data-item]").forEach((element) => watcher.observe(element));
    showActions();
  }

  function showActions() {
    const rest = cluster.members.filter(({ item, settled }) => !settled && seen.has(item));
    const items = rest.map(({ item }) => item);
    const hint = selection.size ? `${selection.size} selected` : "Select any that do not belong.";
    fill(actions,
      h("span", {}, hint),
      selection.size > 0
        ? h("button.primary", { onclick: move }, "Move to…")
        : h("button.primary",
          { disabled: !items.length, onclick: () => correct("confirm", { cluster: number, items }) },
          items.length ? `Confirm these ${items.length}` : "Nothing to confirm"));
  }

  async function move() {
    const items = [...selection];
    const target = await pick(`Move ${count(items.length, "item")} to`, number, true);
    if (target) await correct("move", { items, cluster: target.number });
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
    if (accepted && (await correct("split", { first, second }))) location.hash = "#clusters";
  }

  return { refresh };
}

/** Lets the person choose another cluster. A new one has the number null. */
async function pick(heading, current, offerNew) {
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
