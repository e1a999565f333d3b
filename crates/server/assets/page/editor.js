// The text area for code: its line numbers, its Tab key, and going to a line.

import {byId} from "./dom.js";

const INDENT = "    ";
const source = /** @type {HTMLTextAreaElement} */ (byId("source"));
const gutter = byId("lines");
let numbered = 0;
/** After Escape, one Tab leaves the editor, so that it is no trap for a keyboard. */
let isTabFree = false;

/** @param {string} text */
export function showText(text) {
  // A text area turns every line ending into a newline.
  if (source.value === text.replace(/\r\n?/g, "\n")) return;
  source.value = text;
  source.setSelectionRange(0, 0);
  source.scrollTo(0, 0);
  numberLines();
}

/** Selects a line, counted from 1, and brings it into view. @param {number} number */
export function selectLine(number) {
  const lines = source.value.split("\n"), before = lines.slice(0, number - 1);
  const start = before.reduce((sum, line) => sum + line.length + 1, 0);
  source.focus();
  source.setSelectionRange(start, start + (lines[number - 1] ?? "").length);
  source.scrollTo(0, before.length * parseFloat(getComputedStyle(source).lineHeight) - source.clientHeight / 2);
  source.scrollIntoView({block: "nearest"});
}

function numberLines() {
  const count = source.value.split("\n").length;
  if (count !== numbered) gutter.textContent = Array.from({length: count}, (_, index) => index + 1).join("\n");
  numbered = count;
  gutter.scrollTop = source.scrollTop;
}

/** Only `execCommand` makes an edit that the browser's Undo knows of. @param {boolean} isOutward */
function indent(isOutward) {
  const {value, selectionStart: start, selectionEnd: end} = source;
  const step = /^\t/m.test(value) ? "\t" : INDENT;
  if (!isOutward && !value.slice(start, end).includes("\n")) return void document.execCommand("insertText", false, step);
  const first = start === 0 ? 0 : value.lastIndexOf("\n", start - 1) + 1;
  const last = `${value}\n`.indexOf("\n", Math.max(start, end - 1));
  const lines = value.slice(first, last);
  const changed = isOutward ? lines.replace(/^(\t| {1,4})/gm, "") : lines.replace(/^(?=.)/gm, step);
  if (changed === lines) return;
  source.setSelectionRange(first, last);
  document.execCommand("insertText", false, changed);
  const caret = Math.max(first, start + changed.length - lines.length);
  if (start === end) source.setSelectionRange(caret, caret);
  else source.setSelectionRange(first, first + changed.length);
}

source.addEventListener("input", numberLines);
source.addEventListener("scroll", () => gutter.scrollTop = source.scrollTop);
source.addEventListener("blur", () => isTabFree = false);
source.addEventListener("keydown", event => {
  if (event.key === "Tab" && !isTabFree && !event.ctrlKey && !event.altKey && !event.metaKey) {
    event.preventDefault();
    indent(event.shiftKey);
  }
  if (event.key !== "Shift") isTabFree = event.key === "Escape";
});
numberLines();
