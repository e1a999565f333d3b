// The form that shows the draft and changes it. The draft survives a reload of the tab.

import {textOf, toBytes, toContent} from "./content.js";
import {button, byId, element, field, keepFocus} from "./dom.js";
import * as drafts from "./draft.js";
import {selectLine, showText} from "./editor.js";

/** @import {Draft, DraftFile} from "./draft.js" */
/** @import {Case, Content, Info, JobRequest, Language} from "./types.js" */

const DRAFT_KEY = "skep-draft";
/** In base64, more than this would not fit in a request. */
const LARGEST_UPLOAD = 23 << 20;
const TEXT_FIELDS = /** @type {const} */ (["main", "args", "time", "memory"]);
/** @type {Record<string, string>} */
const TASKS = {run: "Run it", cases: "Compare with cases", tests: "Run its JUnit tests", check: "Check, without running"};

/** @type {Language[]} */
let languages = [];
/** @type {Draft} */
let draft;
/** What Undo brings back. @type {Draft | undefined} */
let previous;
/** The files that have tabs. @type {DraftFile[]} */
let shownFiles = [];
let onChange = () => {};

/** An opened job may be in a language that the server no longer has. @param {string} name @returns {Language} */
export const languageNamed = name =>
  languages.find(language => language.name === name) ?? {name, title: name, source: null, extensions: []};
const currentFile = () => draft.files.find(file => file.name === draft.current);

/** What Run would send. It throws a DraftError if there is nothing to run. */
export const request = () => drafts.toRequest(draft, languageNamed(draft.language));

/** A job's request, as the editor would hold it. @param {JobRequest} request */
export async function draftOf(request) {
  const made = await drafts.fromRequest(request);
  drafts.reconcile(made, languageNamed(made.language));
  return made;
}

/** Puts a job's draft in the editor, unless that holds the same job already. @param {Draft} next */
export async function load(next) {
  if (fingerprint(next) !== fingerprint()) await replace("The editor now holds this job.", () => draft = structuredClone(next));
}

/** Text that is equal for two drafts if they make the same request. @param {Draft} of */
export function fingerprint(of = draft) {
  try {
    const files = [...of.files].sort((a, b) => a.name < b.name ? -1 : 1);
    return JSON.stringify(drafts.toRequest({...of, files}, languageNamed(of.language)));
  } catch {
    return "";
  }
}

/** @param {string} name @param {number} line */
export function goTo(name, line) {
  const file = draft.files.find(file => file.name === name);
  if (!file) return;
  draft.current = name;
  update();
  selectLine(line);
}

/** Marks the field that a refusal is about, and gives its label. @param {string | undefined} about */
export function markField(about) {
  const id = TEXT_FIELDS.find(name => name === about?.replace(/^limits\./, ""));
  if (!id) return "";
  field(id).ariaInvalid = "true";
  return field(id).labels?.[0].firstChild?.textContent ?? "";
}

/** A change that discards something, and so can be undone. @param {string} notice @param {() => unknown} change */
async function replace(notice, change) {
  const before = structuredClone(draft), files = before.files.filter(file => !file.isSample);
  await change();
  const isKept = (/** @type {DraftFile} */ old) =>
    draft.files.some(file => file.name === old.name && JSON.stringify(file.content) === JSON.stringify(old.content));
  previous = files.every(isKept) && before.cases.length <= draft.cases.length ? undefined : before;
  byId("notice-text").textContent = notice;
  update(true);
}

/** @param {boolean} isNew whether the text fields must be filled in again */
function update(isNew = false) {
  const language = languageNamed(draft.language);
  drafts.reconcile(draft, language);
  keepFocus("source", () => {
    showFiles(language);
    showFields(language);
    if (isNew || byId("cases").children.length !== draft.cases.length) showCases();
    if (isNew) TEXT_FIELDS.forEach(name => field(name).value = draft[name]);
    if (isNew) showContent(field("stdin"), draft.stdin);
    byId("notice").hidden = !previous;
  });
  byId("plan").textContent = plan(language);
  save();
  onChange();
}

/** Says what Run will run. @param {Language} language */
function plan(language) {
  const unused = drafts.unusedFiles(draft, language), entry = drafts.hasEntry(draft) ? draft.entry : "";
  const names = (/** @type {DraftFile[]} */ files) =>
    files.length > 3 ? `${files.length} files` : files.map(file => file.name).join(", ");
  const used = draft.files.filter(file => !unused.includes(file)), others = used.filter(file => file.name !== entry);
  if (!drafts.entries(used, language).length && !used.some(file => file.isTest)) return `There is no ${language.title} file to run.`;
  const main = entry && language.name === "java" && draft.main.trim();
  const subject = entry ? `${main ? `${main} in ` : ""}${entry}` : names(used);
  const isSample = used.find(file => !entry || file.name === entry)?.isSample;
  const verb = {check: "Checks", tests: "Tests"}[draft.task] ?? "Runs";
  const cases = draft.task === "cases" ? `, on ${draft.cases.length} ${draft.cases.length === 1 ? "case" : "cases"}` : "";
  return `${verb} ${isSample ? "the sample " : ""}${subject} as ${language.title}` +
    `${entry && others.length ? `, with ${names(others)}` : ""}${cases}.${unused.length ? ` Leaves out ${names(unused)}.` : ""}`;
}

/** @param {Language} language */
function showFiles(language) {
  const unused = drafts.unusedFiles(draft, language), file = currentFile();
  const tabs = draft.files.map((file, index) => {
    const open = () => {
      draft.current = file.name;
      update();
    };
    const remove = () => replace(`${file.name} was removed.`, () => draft.files.splice(index, 1));
    const ariaCurrent = `${file.name === draft.current}`, className = unused.includes(file) ? "unused" : "";
    return element("li", [
      button([file.name], open, {id: `file-${index}`, ariaCurrent, className}),
      button(["×"], remove, {id: `remove-${index}`, ariaLabel: `Remove ${file.name}`, className: "remove"}),
    ]);
  });
  // Tabs that are replaced between a press and its release would miss the click.
  const list = element("ul", tabs);
  if (list.innerHTML !== byId("files").innerHTML || draft.files.some((file, index) => file !== shownFiles[index])) {
    byId("files").replaceChildren(...tabs);
    shownFiles = [...draft.files];
  }
  const isText = !file || typeof file.content === "string" && !file.isLost;
  [byId("editor").hidden, byId("binary").hidden, byId("about-file").hidden] = [!isText, isText, !file];
  showText(textOf(file?.content));
  if (document.activeElement !== field("name")) field("name").value = draft.current;
  if (file && !isText) {
    byId("binary").textContent = file.isLost ? "This file was too large to keep across the reload. Add it again."
      : `${file.name} is not UTF-8 text, so it is sent as it is.${file.mainClass ? ` Its main class is ${file.mainClass}.` : ""}`;
  }
}

/** @param {Language} language */
function showFields(language) {
  /** @param {string} id @param {[string, string][]} options @param {string} value */
  const offer = (id, options, value) => {
    const made = options.map(([value, text]) => new Option(text, value));
    if (element("select", made).innerHTML !== byId(id).innerHTML) byId(id).replaceChildren(...made);
    field(id).value = value;
  };
  const offered = languages.includes(language) ? languages : [...languages, language];
  offer("language", offered.map(({name, title}) => [name, title]), language.name);
  offer("task", drafts.tasks(draft).map(task => [task, TASKS[task]]), draft.task);
  offer("entry", drafts.entries(draft.files, language).map(({name}) => [name, name]), draft.entry);
  byId("mains").replaceChildren(...drafts.mainClasses(draft).map(name => new Option(name)));
  const isShown = {
    task: drafts.tasks(draft).length > 1, entry: drafts.hasEntry(draft),
    main: drafts.hasEntry(draft) && language.name === "java", args: drafts.takesArguments(draft),
    stdin: drafts.takesInput(draft), time: draft.task !== "check", memory: draft.task !== "check",
  };
  Object.entries(isShown).forEach(([id, is]) => /** @type {HTMLElement} */ (byId(id).parentElement).hidden = !is);
  byId("casework").hidden = draft.task !== "cases";
  byId("extras").hidden = Object.keys(draft.extras).length === 0;
  byId("extras-text").textContent = `This job also has ${JSON.stringify(draft.extras).slice(1, -1)}.`;
}

function showCases() {
  /** @param {Case} of @param {"stdin" | "expected"} key @param {string} label @param {number} index */
  const area = (of, key, label, index) => {
    const input = element("textarea", [], {id: `case-${index + 1}-${key}`, rows: 2, spellcheck: false});
    showContent(input, of[key] ?? "");
    input.oninput = () => edited(() => of[key] = input.value);
    return element("label", [label, input]);
  };
  byId("cases").replaceChildren(...draft.cases.map((of, index) => element("li", [
    area(of, "stdin", `Input of case ${of.name ?? index + 1}`, index),
    area(of, "expected", "Expected output", index),
    button(["×"], () => replace("The case was removed.", () => draft.cases.splice(index, 1)),
      {id: `case-${index + 1}-remove`, ariaLabel: `Remove case ${index + 1}`}),
  ])));
}

/** @param {HTMLInputElement | HTMLTextAreaElement} input @param {Content} content */
function showContent(input, content) {
  input.value = textOf(content);
  input.placeholder = typeof content === "string" ? "" : `${toBytes(content).length} bytes that are not text. Type to replace them.`;
}

/** After typing, Undo would discard what was typed, so it is no longer offered. @param {() => unknown} change */
function edited(change) {
  change();
  previous = undefined;
  update();
}

/** The tab's storage holds a few megabytes. Past that the largest files go, so that typing is kept. */
function save() {
  const files = draft.files.map(file => ({...file}));
  const size = (/** @type {DraftFile} */ {content}) => typeof content === "string" ? content.length : content.base64.length;
  for (const largest of [...files].sort((a, b) => size(b) - size(a))) {
    try {
      if (size(largest) < 4 << 20) return sessionStorage.setItem(DRAFT_KEY, JSON.stringify({...draft, files}));
    } catch {
      // The storage is full.
    }
    Object.assign(largest, {content: "", isLost: true});
  }
  try {
    sessionStorage.setItem(DRAFT_KEY, JSON.stringify({...draft, files}));
  } catch {
    sessionStorage.removeItem(DRAFT_KEY);
  }
}

/** @param {File[]} chosen */
async function upload(chosen) {
  if (chosen.length === 0) return;
  if (chosen.reduce((sum, file) => sum + file.size, 0) > LARGEST_UPLOAD) {
    throw new Error(`The files were not added: a job's files are limited to ${LARGEST_UPLOAD >> 20} MiB.`);
  }
  const read = async (/** @type {File} */ file) => ({name: file.name, content: toContent(new Uint8Array(await file.arrayBuffer()))});
  const added = await Promise.all(chosen.map(read));
  await replace("A file of the same name was replaced.", () => drafts.addFiles(draft, added, languages));
}

function addEmptyFile() {
  const first = languageNamed(draft.language).source ?? "run", extension = /\.[^.]*$/.exec(first)?.[0] ?? "";
  let name = first;
  for (let number = 2; draft.files.some(file => file.name === name); number++) name = `file${number}${extension}`;
  draft.files.push({name, content: "", isUnnamed: true});
  draft.current = name;
}

/** @param {Info} info @param {() => void} changed @param {(error: unknown) => void} failed */
export function setUpForm(info, changed, failed) {
  [languages, onChange] = [info.languages, changed];
  field("time").placeholder = info.limits.time;
  field("memory").placeholder = info.limits.memory;
  draft ??= JSON.parse(sessionStorage.getItem(DRAFT_KEY) ?? "null") ?? drafts.newDraft(languageNamed("java"));

  field("source").oninput = () => edited(() => {
    if (!currentFile()) addEmptyFile();
    Object.assign(/** @type {DraftFile} */ (currentFile()), {content: field("source").value, isSample: false});
  });
  field("name").oninput = () => edited(() => {
    const file = /** @type {DraftFile} */ (currentFile()), name = field("name").value.trim();
    const isRenamed = name !== "" && drafts.rename(draft, file, name);
    if (isRenamed) file.isUnnamed = file.isSample = false;
    field("name").ariaInvalid = `${!isRenamed}`;
  });
  field("name").onblur = () => Object.assign(field("name"), {value: draft.current, ariaInvalid: null});
  field("stdin").oninput = () => edited(() => draft.stdin = field("stdin").value);
  for (const name of TEXT_FIELDS) {
    field(name).oninput = () => edited(() => [draft[name], field(name).ariaInvalid] = [field(name).value, null]);
  }
  field("task").onchange = () => edited(() => draft.task = field("task").value);
  field("entry").onchange = () => {
    Object.assign(draft, {entry: field("entry").value, current: field("entry").value, formerEntry: undefined, main: ""});
    update(true);
  };
  field("language").onchange = () => {
    drafts.chooseLanguage(draft, languageNamed(field("language").value));
    update(true);
  };
  field("upload").onchange = () => upload([...field("upload").files ?? []]).catch(failed).finally(() => field("upload").value = "");
  byId("add").onclick = () => {
    edited(addEmptyFile);
    field("name").select();
    field("name").focus();
  };
  byId("add-case").onclick = () => {
    edited(() => draft.cases.push({stdin: "", expected: ""}));
    byId(`case-${draft.cases.length}-stdin`).focus();
  };
  byId("clear").onclick = () => replace("The editor was cleared.", () => draft = drafts.newDraft(languageNamed(draft.language)));
  byId("drop-extras").onclick = () => edited(() => draft.extras = {});
  byId("undo").onclick = () => {
    [draft, previous] = [previous ?? draft, undefined];
    update(true);
  };
  const form = byId("job");
  form.ondragover = form.ondragleave = form.ondrop = event => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    form.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") upload([...event.dataTransfer.files]).catch(failed);
  };
  update(true);
}
