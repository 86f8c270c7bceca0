// "Which kind is this?"

import { act } from "./acting.js";
import { dot, fill, h, keyed, titleOf } from "./dom.js";
import { enlarged, headRow, tableRow, thumb } from "./items.js";

/** `onanswer` hears that the item has been dealt with. */
export function kindForm(root, { item, row, kinds, names }, onanswer) {
  const send = (path, body) => {
    onanswer?.();
    return act(path, body);
  };
  const label = (name) => send("label", { item: item.item, name });
  const choose = (kind) =>
    kind.name ? label(kind.name) : send("answer", { a: item.item, b: kind.partner, same: true });

  const field = h("input#kind", {
    placeholder: "Or type its name", ariaLabel: "Name of its kind", maxLength: 200,
    autocomplete: "off", autocapitalize: "off", enterKeyHint: "done", oninput: complete,
  });
  const onsubmit = (event) => {
    event.preventDefault();
    if (field.value.trim()) label(field.value);
  };
  const chosen = (kind) => ({ onclick: () => choose(kind), data: { cluster: kind.number } });
  const title = (kind, at) => [h("kbd", {}, at + 1), dot(kind.number), h("strong", {}, titleOf(kind))];
  const option = (kind, at) =>
    h("button.kind", chosen(kind), h("span", {}, title(kind, at)),
      h(".examples", {}, kind.examples.slice(0, item.picture ? 3 : 2).map((each) => thumb(each))));
  // Rows are compared down their columns, so each kind's examples go under the item's own values.
  const rows = () =>
    h(".rows", {}, h("table", {},
      h("thead", {}, headRow(row, "This row"), tableRow(row)),
      kinds.map((kind, at) =>
        h("tbody", chosen(kind), kind.examples.slice(0, 2).map((example, line) =>
          tableRow(example, h("th", {}, !line && h("button.kind", {}, title(kind, at)))))))));

  root.dataset.form = "kind";
  fill(root, h("h1", {}, "Which kind is this?"),
    h(item.cells ? ".table#which" : "#which", { data: { item: item.item } },
      item.cells ? rows() : [enlarged(item), h(".kinds", {}, kinds.map(option))]),
    h("form.actions", { onsubmit }, field, h("button.primary", {}, "OK"),
      keyed("button#unsure", "Unsure", "Esc", () => label("")),
      keyed("button#junk", "Junk", "0", () => label(null))));
  // On a touch screen, the keyboard would cover the choices.
  if (matchMedia("(hover: hover)").matches) field.focus({ preventScroll: true });

  /** Adds the rest of a known name, selected, so that typing on or Backspace replaces it. */
  function complete(event) {
    const typed = field.value;
    const begins = (name) => name.toLowerCase().startsWith(typed.toLowerCase());
    const match = [...kinds.map((kind) => kind.name), ...names].find(begins);
    const isWhole = names.some((name) => name.toLowerCase() === typed.toLowerCase());
    if (!match || isWhole || event.inputType !== "insertText" || field.selectionEnd < typed.length) return;
    field.value = typed + match.slice(typed.length);
    field.setSelectionRange(typed.length, match.length);
  }

  function key(event) {
    if (event.key === "Escape") return field.value ? (field.value = "") : label("");
    if (field.value || !/^\d$/.test(event.key)) return;
    event.preventDefault();
    if (event.key === "0") label(null);
    else if (kinds[event.key - 1]) choose(kinds[event.key - 1]);
  }
  return { key };
}
