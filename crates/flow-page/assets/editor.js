// The user's files and formulas. They are kept for as long as the browser's tab is.

import { area, button, part, say, select } from "./dom.js";

/** @typedef {import("./upload.js").Source} Source */
/** @typedef {{version: 1, files: Source[], shown: number, formulas: string, back: string, flow: ?string}} Draft */

/** The name that the server gives the formulas, in the place of an error. */
export const FORMULAS = "formulas";
const DRAFT_KEY = "skep-flow-draft";
const editor = area("text");
const formulas = area("formula");
const sample = { name: "sample.xml", text: editor.defaultValue };

/** @type {Draft} */
const draft = { version: 1, files: [{ ...sample }], shown: 0, formulas: formulas.defaultValue, back: "", flow: null };

/** @returns {boolean} whether there was a draft, other than the sample as it came */
export function restore() {
  /** @type {?Draft} */
  let stored = null;
  try {
    stored = JSON.parse(sessionStorage.getItem(DRAFT_KEY) ?? "null");
  } catch {
    // A draft that cannot be read is as good as none.
  }
  const isUsable = stored?.version === 1 && stored.files?.[stored.shown] !== undefined;
  if (isUsable) Object.assign(draft, stored);
  formulas.value = draft.formulas;
  select("back").value = draft.back;
  showFile(draft.shown);
  return draft.files.some(({ text }) => text !== sample.text) || draft.formulas !== formulas.defaultValue;
}

/** Takes what the page shows now into the draft, and stores that. */
export function save() {
  draft.files[draft.shown].text = editor.value;
  Object.assign(draft, { formulas: formulas.value, back: select("back").value });
  numberLines();
  try {
    sessionStorage.setItem(DRAFT_KEY, JSON.stringify(draft));
    say("unsaved", "");
  } catch {
    // An older draft must not come back in this one's place.
    sessionStorage.removeItem(DRAFT_KEY);
    say("unsaved", "These files are too large for the browser to keep. A reload will lose them.");
  }
}

/** What is to be checked: always the text that is shown. */
export function query() {
  save();
  const { files, formulas, back, flow } = structuredClone(draft);
  return { files, formulas, back: back || null, flow };
}

/** @param {?string} file the flow that the user chose, if any */
export function choose(file) {
  save();
  draft.flow = file;
  if (file !== null) showFile(Math.max(0, indexOf(file)));
}

/**
 * Adds files. One with the name of an earlier one takes its place.
 * @param {Source[]} sources
 * @returns {string[]} the names of those whose text was replaced
 */
export function add(sources) {
  save();
  if (draft.files.length === 1 && draft.files[0].text === sample.text) {
    draft.files = [];
    // The sample's formula has the sample's names.
    if (formulas.value === formulas.defaultValue) formulas.value = "";
  }
  const replaced = [];
  for (const { name, text } of sources) {
    // The editor has only this kind of line end.
    const source = { name, text: text.replace(/\r\n?/g, "\n") };
    const index = indexOf(name);
    if (index >= 0 && draft.files[index].text !== source.text) replaced.push(name);
    draft.files[index < 0 ? draft.files.length : index] = source;
  }
  showFile(indexOf(sources[0].name));
  return replaced;
}

/** @param {boolean} all or else the file that is shown */
export function remove(all) {
  save();
  draft.files = all ? [] : draft.files.filter((_, index) => index !== draft.shown);
  if (indexOf(draft.flow ?? "") < 0) draft.flow = null;
  if (draft.files.length === 0) {
    draft.files = [{ ...sample }];
    if (formulas.value === "") formulas.value = formulas.defaultValue;
  }
  showFile(Math.min(draft.shown, draft.files.length - 1));
}

/** @param {number} index */
export function showFile(index) {
  draft.shown = index;
  select("file").replaceChildren(...draft.files.map(({ name }) => new Option(withoutSharedFolders(name), name)));
  select("file").selectedIndex = index;
  button("remove-all").hidden = draft.files.length < 2;
  editor.value = draft.files[index].text;
  save();
}

/** @param {string} file */
export const isShown = (file) => file === FORMULAS || file === draft.files[draft.shown].name;

/**
 * Selects a line, and brings it into view.
 * @param {import("./api.js").Place} place
 */
export function showLine({ file, line }) {
  const field = file === FORMULAS ? formulas : editor;
  if (!isShown(file)) {
    if (indexOf(file) < 0) return;
    save();
    showFile(indexOf(file));
  }
  const lines = field.value.split("\n");
  const end = lines.slice(0, line).join("\n").length;
  field.focus();
  field.setSelectionRange(end - (lines[line - 1] ?? "").length, end);
  const top = parseFloat(getComputedStyle(field).lineHeight) * line - field.clientHeight / 2;
  field.scrollTo(0, top);
}

/**
 * A file's name, without the folders that all files share.
 * @param {string} name
 */
export function withoutSharedFolders(name) {
  let shared = name.slice(0, name.lastIndexOf("/") + 1);
  while (!draft.files.every((file) => file.name.startsWith(shared))) shared = shared.replace(/[^/]*\/$/, "");
  return name.slice(shared.length);
}

/** @param {string} file */
const indexOf = (file) => draft.files.findIndex(({ name }) => name === file);

function numberLines() {
  part("numbers").textContent = editor.value.split("\n").map((_, index) => index + 1).join("\n");
  part("numbers").scrollTop = editor.scrollTop;
}

editor.addEventListener("scroll", () => {
  part("numbers").scrollTop = editor.scrollTop;
});
