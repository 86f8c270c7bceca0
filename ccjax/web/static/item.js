// Any item in full, with its place and the ways to correct that.

import { get } from "./api.js";
import { correct, moveTo } from "./corrections.js";
import { dialog, dot, h, percent, titleOf } from "./dom.js";
import { enlarged } from "./items.js";

export async function openItem(number) {
  const item = await get(`items/${number}`);
  const { cluster, confirmed, confidence } = item;
  const items = [number];
  const action = await dialog(item.picture || item.cells ? item.id : "Item", (close) => {
    const button = (spec, text, then) => h(spec, { onclick: () => close(then) }, text);
    return [
      h(".whole", { data: { item: number } }, enlarged(item)),
      h("p", {}, dot(cluster.number), h("a", { href: `#clusters/${cluster.number}` }, titleOf(cluster)),
        h("span.soft", {}, confirmed ? " · confirmed by you" : ` · ${percent(confidence)} sure`)),
      h(".choices", {},
        button("button", "More like this", () => (location.hash = `#find/${number}`)),
        !confirmed && button("button", "It belongs here", () => correct("confirm", { cluster: cluster.number, items })),
        button("button", "Move to…", () => moveTo(items, cluster.number)),
        cluster.number >= 0 && button("button", "Junk", () => correct("move", { items, cluster: -1 })),
        h("button.primary", { onclick: () => close(null), autofocus: true }, "Close")),
    ];
  });
  await action?.();
}
