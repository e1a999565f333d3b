// The token's jobs, a page at a time.

import {isSignedIn, json} from "./api.js";
import {button, byId, element, keepFocus} from "./dom.js";
import {date, statusClass, statusText} from "./words.js";

/** @import {Summary} from "./types.js" */

const PAGE = 20;
const POLL_MS = 2000;

export class History {
  /** The id of the job on show. */
  current = "";
  #offset = 0;
  #latest = 0;
  /** @type {number | undefined} */
  #timer;
  #drawn = "";

  /** @param {(id: string) => unknown} open */
  constructor(open) {
    this.open = open;
    for (const [id, step] of Object.entries({newer: -PAGE, older: PAGE})) {
      byId(id).onclick = () => byId(id).ariaDisabled !== "true" && this.refresh(Math.max(0, this.#offset + step));
    }
  }

  /** It goes on asking while a listed job is unfinished, or the server is away. @returns {Promise<void>} */
  async refresh(offset = this.#offset) {
    clearTimeout(this.#timer);
    const asked = ++this.#latest;
    this.#offset = offset;
    /** @type {{jobs: Summary[], total: number} | undefined} */
    const page = await json(`v1/jobs?limit=${PAGE}&offset=${offset}`).catch(() => undefined);
    if (asked !== this.#latest) return;
    if (page?.jobs.length === 0 && offset > 0) return this.refresh(offset - PAGE);
    if (page) this.#draw(page.jobs, page.total);
    if (isSignedIn() && (!page || page.jobs.some(job => job.state === "queued" || job.state === "running"))) {
      this.#timer = setTimeout(() => this.refresh(), POLL_MS);
    }
  }

  /** @param {Summary[]} jobs @param {number} total */
  #draw(jobs, total) {
    const state = JSON.stringify([jobs, total, this.current]), end = this.#offset + jobs.length;
    if (state === this.#drawn) return;
    this.#drawn = state;
    keepFocus("history", () => {
      byId("recent").replaceChildren(...jobs.map(job => element("li", [this.#row(job)])));
      byId("pages").hidden = total <= PAGE;
    });
    byId("range").textContent = total ? `${this.#offset + 1}–${end} of ${total}` : "none yet";
    byId("newer").ariaDisabled = `${this.#offset === 0}`;
    byId("older").ariaDisabled = `${end >= total}`;
  }

  /** @param {Summary} job */
  #row(job) {
    const status = job.status ?? job.state;
    return button([
      element("div", [element("span", [job.name]), element("span", [statusText(status)], {className: statusClass(status)})]),
      element("div", [
        element("time", [date(job.created_at)], {dateTime: job.created_at}),
        element("span", [job.kind === "run" ? job.language : `${job.language} ${job.kind}`]),
      ], {className: "quiet"}),
    ], () => this.open(job.id), {id: `job-${job.id}`, ariaCurrent: `${job.id === this.current}`, title: job.name});
  }
}
