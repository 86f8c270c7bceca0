// Sends a correction, and lets the person choose when it contradicts earlier answers.

import { post } from "./api.js";
import { choices, count, dialog, h, toast } from "./dom.js";
import { pairing } from "./items.js";

/** Resolves to whether the correction was made. */
export async function correct(path, body) {
  try {
    const { outcome } = await post(path, body);
    toast(outcome);
    return true;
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
