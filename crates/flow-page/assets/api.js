// Requests to the server, and the token that they need.

import { find, input, part } from "./dom.js";

/** @typedef {{file: string, line: number}} Place */
/** @typedef {Place & {state: string, event: ?string, stays: boolean, set: Record<string, boolean>, loop: boolean}} Step */
/** @typedef {Place & {rule: string, severity: string, message: string, children?: {flow: string}[]}} Finding */
/** @typedef {{formula: string, flow: string, holds: boolean, counterexample: ?Step[]}} Verdict */
/** @typedef {{findings: Finding[], specs: Verdict[]}} Report */
/** @typedef {{flows: {id: string, file: string}[], flow: ?string, svg?: string, svg_error?: string}} Drawn */

/** The job page uses the same key, so one sign-in serves both. */
const TOKEN_KEY = "skep-token";

export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {Place} [place]
   */
  constructor(message, place) {
    super(message);
    this.place = place;
  }
}

/**
 * @param {string} why
 * @returns {Promise<boolean>} whether the user gave one
 */
async function askForToken(why) {
  const dialog = find("ask", HTMLDialogElement);
  part("ask-why").textContent = why;
  dialog.returnValue = input("token").value = "";
  if (!dialog.open) dialog.showModal();
  await new Promise((closed) => dialog.addEventListener("close", closed, { once: true }));
  if (dialog.returnValue === "") return false;
  sessionStorage.setItem(TOKEN_KEY, input("token").value.trim());
  return true;
}

/**
 * @param {string} path
 * @param {object} query
 * @returns {Promise<any>}
 */
export async function post(path, query) {
  const token = sessionStorage.getItem(TOKEN_KEY)?.match(/^[!-~]+$/)?.[0];
  const headers = new Headers({ "Content-Type": "application/json" });
  if (token) headers.set("Authorization", `Bearer ${token}`);
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(query) }).catch(() => {
    throw new Refusal("The server cannot be reached.");
  });
  if (response.status === 401) {
    sessionStorage.removeItem(TOKEN_KEY);
    const why = token ? "That token was refused. Try again." : "This server needs its token.";
    if (await askForToken(why)) return post(path, query);
    throw new Refusal("The server needs its token.");
  }
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({}));
  throw new Refusal(refusal.error ?? `The server answered ${response.status}.`, refusal.place);
}
