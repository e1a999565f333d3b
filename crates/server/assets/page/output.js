// One of a job's two streams. The view follows its end, and all of it can be downloaded.

import {toBytes} from "./content.js";
import {byId, download, element} from "./dom.js";

/** Past these a browser grows slow, so the start of the text leaves the view. */
const SHOWN_LINES = 100_000, SHOWN_CHARACTERS = 4_000_000;
const REDRAW_MS = 50;

export class Output {
  text = "";
  /** The exact bytes, if they are not UTF-8. @type {string | undefined} */
  base64;
  /** Finished lines are drawn once, in blocks. @type {{block: HTMLElement, lines: number, characters: number}[]} */
  #blocks = [];
  /** Where in the text the blocks end. */
  #drawn = 0;
  /** @type {number | undefined} */
  #timer;

  /** @param {string} id */
  constructor(id) {
    this.view = byId(id);
    this.note = byId(`${id}-cut`);
    this.section = /** @type {HTMLElement} */ (this.view.parentElement);
    this.lastLine = element("div");
    byId(`${id}-save`).onclick = () => download(`${id}.txt`, [this.base64 ? toBytes({base64: this.base64}) : this.text]);
  }

  clear() {
    [this.text, this.base64, this.#blocks, this.#drawn] = ["", undefined, [], 0];
    this.lastLine.textContent = this.note.textContent = "";
    this.view.replaceChildren(this.lastLine);
    this.section.hidden = true;
  }

  /** @param {string} text */
  append(text) {
    this.text += text;
    this.#timer ??= setTimeout(() => this.draw(), REDRAW_MS);
  }

  draw() {
    if (this.#timer === undefined) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const {view, text} = this, end = text.lastIndexOf("\n") + 1;
    // Someone who has scrolled up is reading, and is left there.
    const isFollowing = view.scrollHeight - view.scrollTop - view.clientHeight < 30;
    let start = end, lines = 0;
    while (start > this.#drawn && lines < SHOWN_LINES && end - start < SHOWN_CHARACTERS) {
      start = start > 1 ? text.lastIndexOf("\n", start - 2) + 1 : 0;
      lines++;
    }
    if (lines > 0) {
      const block = element("div", [text.slice(Math.max(start, end - SHOWN_CHARACTERS), end)]);
      this.#blocks.push({block, lines, characters: Math.min(end - start, SHOWN_CHARACTERS)});
      this.lastLine.before(block);
    }
    this.#drawn = end;
    this.lastLine.textContent = text.slice(Math.max(end, text.length - SHOWN_CHARACTERS));
    const total = (/** @type {"lines" | "characters"} */ key) => this.#blocks.reduce((sum, block) => sum + block[key], 0);
    while (total("lines") > SHOWN_LINES || total("characters") > SHOWN_CHARACTERS) this.#blocks.shift()?.block.remove();
    const isCut = total("characters") + this.lastLine.textContent.length < text.length;
    this.note.textContent = isCut ? "Only its end is shown. The download has all of it." : "";
    this.section.hidden = text === "";
    if (isFollowing) view.scrollTop = view.scrollHeight;
  }
}
