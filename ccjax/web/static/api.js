// Talks to the server. Every change comes back with the new state, which `updates` announces.

/** `most` is how many items a screen may show, or 0 for pairs only. */
export const page = { info: null, state: null, most: 0 };
export const updates = new EventTarget();

export class Refusal extends Error {
  constructor(status, body) {
    super(body.error);
    Object.assign(this, { status, body });
  }
}

async function request(path, options = {}) {
  const headers = {
    "Content-Type": "application/json",
    "X-Collection": page.info?.key ?? "",
    "X-Most-Others": page.most,
  };
  let response, body;
  try {
    response = await fetch(`api/${path}`, { ...options, headers });
    // A reply that breaks off is no success, whatever its status said.
    body = await response.json().catch((error) =>
      response.ok ? Promise.reject(error) : { error: response.statusText });
  } catch {
    const lost = options.body ? " That last step may not have been saved." : "";
    throw new Refusal(0, { error: `ccjax is not running. Start it again to go on.${lost}` });
  }
  if (response.status === 410) location.reload(); // The server now holds other items.
  if (!response.ok) throw new Refusal(response.status, body);
  return body;
}

export const get = (path, query = {}) => request(`${path}?${new URLSearchParams(query)}`);

let changes = 0;
function announce(state) {
  page.state = state;
  updates.dispatchEvent(new Event("state"));
  return state;
}

export async function post(path, body = {}) {
  changes++;
  try {
    return announce(await request(path, { method: "POST", body: JSON.stringify(body) }));
  } catch (refusal) {
    if (refusal.status === 409) setTimeout(poll); // Another tab was quicker.
    throw refusal;
  } finally {
    changes++;
  }
}

/** Fetches the state, and drops it if a change has overtaken it. */
export async function poll() {
  const [before, most] = [changes, page.most];
  const state = await get("state");
  if (changes === before && page.most === most) announce(state);
}
