// Starts the page, and runs, follows, cancels and deletes jobs.

import {ApiError, call, events, json, setUpSession} from "./api.js";
import {byId, keepFocus, say} from "./dom.js";
import {DraftError} from "./draft.js";
import * as form from "./form.js";
import {History} from "./history.js";
import * as result from "./result.js";
import {date, sentence, statusText} from "./words.js";

/** @import {Draft} from "./draft.js" */
/** @import {Heading, Info} from "./types.js" */
/**
 * What the result pane is about. Whoever replaces it aborts the old one, whose late replies are dropped.
 * @typedef {object} Shown
 * @property {AbortController} following
 * @property {string} [id] once the server has accepted the job
 * @property {Draft} [draft] the job's request
 * @property {string} [fingerprint] of that request
 * @property {boolean} [isUnfinished]
 * @property {boolean} [isUnwanted] Cancel was pressed
 */

const RETRY_MS = 1000;
const history = new History(id => open(id, true));
/** @type {Shown} */
let shown = {following: new AbortController()};
let isReady = false;

/** @param {string} status @param {Partial<Shown>} about */
function show(status, about = {}) {
  shown.following.abort();
  shown = {following: new AbortController(), ...about};
  result.clear(status);
  say("origin", "");
  showState();
  return shown;
}

function showState() {
  keepFocus("run", () => {
    byId("cancel").hidden = !shown.isUnfinished;
    byId("stale").hidden = !shown.draft || shown.fingerprint === form.fingerprint();
  });
  // A disabled button would lose the focus.
  byId("run").ariaDisabled = `${!!shown.isUnfinished}`;
  if (history.current === (shown.id ?? "")) return;
  history.current = shown.id ?? "";
  window.history.replaceState(null, "", shown.id ? `#${shown.id}` : location.pathname);
}

/** On a narrow screen, the result is beneath the form. */
function reveal() {
  if (byId("result").offsetTop > byId("job").offsetTop) byId("result").scrollIntoView();
}

/** @param {unknown} error */
function showError(error) {
  const label = error instanceof ApiError || error instanceof DraftError ? form.markField(error.about) : "";
  const message = error instanceof Error ? error.message : `${error}`;
  // The API's message begins with its own name for the field.
  const about = error instanceof ApiError ? error.about : undefined;
  say("error", sentence(label && about ? message.replace(about, label) : message));
  reveal();
}

async function run() {
  if (shown.isUnfinished || !isReady) return;
  const own = show("Sending", {isUnfinished: true});
  reveal();
  try {
    const request = form.request(), fingerprint = form.fingerprint();
    const job = await json(`v1/${request.kind}?wait=false`, {method: "POST", body: JSON.stringify(request.body)});
    if (own.isUnwanted) call(`v1/jobs/${job.id}/cancel`, {method: "POST"}).catch(showError);
    Object.assign(own, {id: job.id, fingerprint, draft: await form.draftOf(request)});
    if (own === shown) follow(own, job);
  } catch (error) {
    if (own !== shown) return;
    // A request that got no answer may still have arrived.
    show(error instanceof ApiError && error.status === 0 ? "No answer" : "Not run");
    byId("status").className = "bad";
    showError(error);
  }
  history.refresh(0);
}

/** @param {string} id @param {boolean} isToEdit whether the job's request replaces what the editor holds */
async function open(id, isToEdit) {
  const own = show("Loading", {id}), {signal} = own.following;
  history.refresh();
  if (isToEdit) reveal();
  await persist(own, async () => {
    const job = await json(`v1/jobs/${id}`, {signal});
    // A job that was set aside has no request any more, and its result says so.
    const body = await json(`v1/jobs/${id}/request`, {signal}).catch(error => {
      if (error.status !== 410) throw error;
    });
    const draft = body && await form.draftOf({kind: job.kind, body});
    if (signal.aborted) return;
    Object.assign(own, {draft, fingerprint: draft && form.fingerprint(draft)});
    if (draft && isToEdit) await form.load(draft);
    follow(own, job);
  });
}

/** @param {Shown} own @param {Heading} job */
async function follow(own, job) {
  const {signal} = own.following;
  say("origin", `${job.name} · ${form.languageNamed(job.language).title} · ${date(job.created_at)} · job ${job.id.slice(0, 8)}`);
  own.isUnfinished = job.state === "queued" || job.state === "running";
  showState();
  await persist(own, async () => {
    // The events always begin at the job's beginning.
    for await (const {name, data} of events(`v1/jobs/${job.id}/events`, signal)) {
      if (signal.aborted) return;
      if (name === "open") result.clear(own.isUnfinished ? statusText("queued") : "Loading");
      else if (name === "start") result.clear(statusText("running"));
      else if (name !== "done") result.outputs[name]?.append(data.text);
      else {
        const {files = [], time, memory} = own.draft ?? {};
        result.conclude(data, {names: files.map(file => file.name), goTo: form.goTo}, {time, memory});
        own.isUnfinished = false;
        showState();
        return void history.refresh();
      }
    }
    throw new ApiError(0, "The connection ended.");
  });
}

/** Asks about a job until the server gives a lasting answer, or another job is shown.
 * @param {Shown} own @param {() => Promise<void>} attempt */
async function persist(own, attempt) {
  while (own === shown) {
    try {
      return await attempt();
    } catch (error) {
      if (own !== shown) return;
      if (error instanceof ApiError && error.isTemporary) {
        result.showStatus("Lost the server, and trying again", "bad");
        await new Promise(resolve => setTimeout(resolve, RETRY_MS));
      } else if (error instanceof ApiError && error.status === 404) {
        show("This job was deleted, or has expired");
        history.refresh();
      } else {
        show("This job cannot be shown", {id: own.id});
        showError(error);
      }
    }
  }
}

async function start() {
  /** @type {Info | undefined} */
  const info = await json("v1/info").catch(error => {
    if (error.status !== 401) setTimeout(start, RETRY_MS);
    result.showStatus(error.message);
  });
  if (!info) return;
  byId("ceiling").textContent = `Each job gets up to ${info.limits.time} and ${info.limits.memory}.`;
  const id = location.hash.slice(1);
  form.setUpForm(info, showState, showError);
  isReady = true;
  if (/^[\w-]+$/.test(id)) return open(id, false);
  show("Run something, or open a job from the list.");
  history.refresh();
}

byId("job").onsubmit = event => {
  event.preventDefault();
  run();
};
// A quick job is over before the second click of a double click.
byId("run").onclick = event => event.detail < 2;
document.onkeydown = event => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.repeat) return;
  event.preventDefault();
  run();
};
byId("cancel").onclick = () => {
  shown.isUnwanted = true;
  if (shown.id) call(`v1/jobs/${shown.id}/cancel`, {method: "POST"}).catch(showError);
};
byId("delete").onclick = async () => {
  const own = shown;
  try {
    await call(`v1/jobs/${own.id}`, {method: "DELETE"});
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 404)) return showError(error);
  }
  if (own === shown) show("The job was deleted");
  history.refresh();
};
byId("restore").onclick = () => shown.draft && form.load(shown.draft);
window.onhashchange = () => isReady && start();
setUpSession(start);
start();
