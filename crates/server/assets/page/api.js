// Requests to the server, and the token that they need.

import {byId, field, say} from "./dom.js";

/** The flow page uses the same key, so one sign-in serves both. */
const TOKEN_KEY = "skep-token";
/** The server writes to a stream at least every 15 seconds. */
const LONGEST_SILENCE = 40_000;
const dialog = /** @type {HTMLDialogElement} */ (byId("login"));

/** A request that failed. The status is 0 if no answer came from skep. */
export class ApiError extends Error {
  /** @param {number} status @param {string} message @param {string} [about] the request's field that was refused */
  constructor(status, message, about) {
    super(message);
    this.status = status;
    this.about = about;
  }

  get isTemporary() {
    return this.status === 0 || this.status >= 500;
  }
}

/** Only these characters can be in a token, or in a header. @param {string} token */
const isWellFormed = token => /^[!-~]+$/.test(token);

/** @param {string} why */
function askForToken(why = "") {
  sessionStorage.removeItem(TOKEN_KEY);
  byId("session").textContent = "Sign in";
  say("refused", why);
  if (!dialog.open) dialog.showModal();
  field("token").focus();
}

/** @param {string} path @param {RequestInit} options */
export async function call(path, options = {}) {
  const token = sessionStorage.getItem(TOKEN_KEY) ?? "";
  const signedOut = new ApiError(401, "Sign in with the server's token.");
  if (!isWellFormed(token)) {
    if (!dialog.open) askForToken();
    throw signedOut;
  }
  const unreachable = new ApiError(0, "The server cannot be reached.");
  const response = await fetch(path, {...options, headers: {"X-Auth-Token": token}}).catch(() => {
    throw unreachable;
  });
  if (response.status === 401) {
    if (sessionStorage.getItem(TOKEN_KEY) === token) askForToken("That token was not accepted.");
    throw signedOut;
  }
  if (response.ok) return response;
  // A proxy answers in HTML.
  const body = await response.json().catch(() => ({}));
  if (!body.error && response.status >= 500) throw unreachable;
  const why = body.error ?? (response.status === 413 ? "the files are too large" : `error ${response.status}`);
  throw new ApiError(response.status, why, body.field);
}

/** @param {string} path @param {RequestInit} options */
export async function json(path, options = {}) {
  return (await call(path, options)).json();
}

/**
 * An `open` event, then the server's, until the connection ends.
 * EventSource could send the token only in the URL.
 * @param {string} path @param {AbortSignal} signal
 */
export async function* events(path, signal) {
  const body = /** @type {ReadableStream} */ ((await call(path, {signal})).body);
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  yield {name: "open", data: {}};
  for (let pending = ""; ;) {
    const watchdog = setTimeout(() => reader.cancel(), LONGEST_SILENCE);
    const read = await reader.read().catch(() => undefined);
    clearTimeout(watchdog);
    if (!read || read.done) return;
    pending += read.value;
    if (!read.value.includes("\n")) continue;
    const blocks = pending.split("\n\n");
    pending = blocks.pop() ?? "";
    for (const [name, data] of blocks.map(block => block.split("\n"))) {
      if (data) yield {name: name.slice("event: ".length), data: JSON.parse(data.slice("data: ".length))};
    }
  }
}

export const isSignedIn = () => sessionStorage.getItem(TOKEN_KEY) !== null;

/** @param {() => unknown} onSignIn */
export function setUpSession(onSignIn) {
  if (isSignedIn()) byId("session").textContent = "Sign out";
  byId("enter").onsubmit = event => {
    event.preventDefault();
    const token = field("token").value.trim();
    field("token").value = "";
    if (!isWellFormed(token)) {
      return askForToken("A token has no spaces, curly quotes or accents. Paste it again.");
    }
    sessionStorage.setItem(TOKEN_KEY, token);
    byId("session").textContent = "Sign out";
    dialog.close();
    if (!byId("job").contains(document.activeElement)) byId("run").focus();
    onSignIn();
  };
  byId("session").onclick = () => {
    if (!isSignedIn()) return askForToken();
    // The next person at this tab gets neither the token nor the code.
    sessionStorage.clear();
    location.replace(location.pathname);
  };
}
