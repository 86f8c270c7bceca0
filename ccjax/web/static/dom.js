// Small builders. Strings only ever become text nodes, so users' text cannot turn into markup.

/** An element from "tag.class#id", its properties and its children. */
export function h(spec, properties = {}, ...children) {
  const [name, id] = spec.split("#");
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  if (id) element.id = id;
  const { vars = {}, data = {}, ...rest } = properties;
  for (const [key, value] of Object.entries(vars)) element.style.setProperty(`--${key}`, value);
  Object.assign(element.dataset, data);
  return fill(assign(element, rest), ...children);
}

/** Sets properties. Handlers become listeners, which cannot cancel an event by returning false. */
export function assign(element, properties) {
  for (const [key, value] of Object.entries(properties)) {
    if (!key.startsWith("on")) element[key] = value;
    else if (value) element.addEventListener(key.slice(2), value);
  }
  return element;
}

/** Replaces an element's children, leaving out those that are false or missing. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(2).filter((child) => child || child === 0));
  return element;
}

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
// Rounded down, so that 100% means all.
export const percent = (share) => `${Math.floor(100 * share + 1e-6)}%`;
export const titleOf = (cluster) =>
  cluster.name || cluster.keywords?.join(", ") || (cluster.number < 0 ? "No kind" : `Cluster ${cluster.number}`);

/** Steps of the golden angle keep any number of hues far apart. */
export const colourOf = (number) =>
  number < 0 ? "gray" : `hsl(${(222 + 137.5 * number) % 360} 68% ${[54, 44, 64][number % 3]}%)`;
export const dot = (number) => h("span.dot", { vars: { colour: colourOf(number) } });

/** A button that shows its key. */
export const keyed = (spec, text, key, onclick) =>
  h(spec, { type: "button", onclick }, text, h("kbd", {}, key));

export function segments(options, chosen, onchoose) {
  const button = ([value, text]) =>
    h("button", { ariaPressed: String(value === chosen), onclick: () => onchoose(value) }, text);
  return h(".segments", {}, Object.entries(options).map(button));
}

/** Previous and next buttons, or nothing when one page holds everything. */
export function pager({ offset, limit, total }, onturn) {
  if (total <= limit) return null;
  const end = Math.min(offset + limit, total);
  const turn = (to) => () => onturn(to).then(() => scrollTo(0, 0));
  return h(".pager", {},
    h("button", { disabled: !offset, onclick: turn(Math.max(0, offset - limit)) }, "Previous"),
    h("span.soft", {}, `${offset + 1}–${end} of ${total.toLocaleString("en")}`),
    h("button", { disabled: end === total, onclick: turn(end) }, "Next"));
}

let toastTimer;
export function toast(text, isError = false) {
  const element = document.getElementById("toast");
  Object.assign(element, { textContent: text, className: isError ? "error" : "", hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.hidden = true), isError ? 9000 : 2500);
}

/** Shows a dialog. `build` gets a function that closes it with a result; Escape gives null. */
export async function dialog(heading, build) {
  const isOpen = [...document.querySelectorAll("dialog h2")].some((h2) => h2.textContent === heading);
  if (isOpen) return null; // A double click asked twice.
  return new Promise((resolve) => {
    const box = h("dialog", { onclose: () => close(null) });
    const opener = document.activeElement;
    function close(result) {
      box.remove();
      opener.focus({ preventScroll: true });
      resolve(result);
    }
    document.body.append(fill(box, h("h2", {}, heading), build(close)));
    box.showModal();
  });
}

export const choices = (close, cancel, accept) =>
  h(".choices", {},
    h("button", { onclick: () => close(null) }, cancel),
    accept && h("button.primary", { onclick: () => close(true) }, accept));
