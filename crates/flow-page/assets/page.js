// Sends the user's files to the server, to be drawn and checked.

import { Refusal, post } from "./api.js";
import { button, input, part, say, select } from "./dom.js";
import * as drawing from "./drawing.js";
import * as editor from "./editor.js";
import { markAgain, showError, showReport, showStale } from "./report.js";
import { readFiles, readFolder } from "./upload.js";

/** @typedef {import("./upload.js").Source} Source */

/** The query that the results are of, as JSON. */
let checked = "";
/** Counts the checks, so that the answer to an earlier one is dropped. */
let checks = 0;
/** The files that the drawing was made from. @type {Source[]} */
let drawnFiles = [];
/** The subflow states that are open. @type {Set<string>} */
const open = new Set();
/** The flow that the server chose. It stays until files come or go, also while it is broken. @type {?string} */
let defaultFlow = null;

function noteChange() {
  const now = JSON.stringify(editor.query());
  showStale(checked !== "" && checked !== now);
}

/**
 * @param {import("./api.js").Drawn} drawn
 * @param {Source[]} files
 */
function showDrawing({ flows, flow, svg, svg_error: why = "" }, files) {
  const isShared = (/** @type {string} */ id) => flows.filter((other) => other.id === id).length > 1;
  select("flow").replaceChildren(
    ...flows.map(({ id, file }) => new Option(isShared(id) ? editor.withoutSharedFolders(file) : id, file, false, file === flow)),
  );
  part("choice").hidden = flows.length < 2;
  const isKept = svg === undefined && drawing.drawnFlow() === flow;
  say("outdated", isKept ? "This is the last drawing that could be made." : "");
  if (svg !== undefined) {
    drawnFiles = files;
    drawing.show(svg, flow ?? "");
  } else if (!isKept) {
    drawing.clear(why);
  }
}

async function check() {
  const [query, number] = [editor.query(), ++checks];
  button("check").ariaBusy = "true";
  /** @type {?import("./api.js").Report} */
  let report = null;
  let [refusal, id] = [new Refusal(""), ""];
  try {
    const wanted = query.flow ?? defaultFlow;
    if (wanted !== drawing.drawnFlow()) open.clear();
    /** @type {import("./api.js").Drawn} */
    const drawn = await post("/flow/draw", { files: query.files, flow: wanted, open: [...open] });
    if (number !== checks) return;
    defaultFlow = drawn.flow;
    id = drawn.flows.find(({ file }) => file === drawn.flow)?.id ?? "";
    showDrawing(drawn, query.files);
    report = await post("/flow/check", { ...query, flow: drawn.flow });
  } catch (error) {
    refusal = error instanceof Refusal ? error : new Refusal(String(error));
  }
  if (number !== checks) return;
  const bad = report?.findings.filter(({ rule }) => rule === "bad-input") ?? [];
  const first = bad.find(({ file }) => editor.isShown(file)) ?? bad[0];
  if (first) refusal = new Refusal(`${editor.withoutSharedFolders(first.file)}:${first.line}: ${first.message}`, first);
  checked = JSON.stringify(query);
  showReport(report, id);
  showError(refusal.message, refusal.place);
  noteChange();
  button("check").ariaBusy = null;
  // A user who has gone on typing keeps their place.
  if (refusal.place && editor.isShown(refusal.place.file) && part("stale").hidden) editor.showLine(refusal.place);
}

/** @param {string} state */
async function toggle(state) {
  const [flow, number] = [drawing.drawnFlow(), checks];
  const wanted = open.has(state) ? [...open].filter((other) => other !== state) : [...open, state];
  try {
    /** @type {import("./api.js").Drawn} */
    const { svg, svg_error: why } = await post("/flow/draw", { files: drawnFiles, flow, open: wanted });
    if (number !== checks) return;
    if (svg === undefined) throw new Refusal(why ?? "");
    open.clear();
    wanted.forEach((name) => open.add(name));
    drawing.show(svg, flow ?? "");
    markAgain();
  } catch (error) {
    showError(error instanceof Error ? error.message : String(error));
  }
}

/**
 * @param {string} id of the file input
 * @param {(files: File[]) => Promise<Source[]>} read
 */
async function upload(id, read) {
  const chosen = [...(input(id).files ?? [])];
  if (chosen.length === 0) return;
  const sources = await read(chosen).catch(() => null);
  input(id).value = "";
  if (sources === null) return say("notice", "The files could not be read.");
  if (sources.length === 0) return say("notice", "That folder holds no flow.");
  const replaced = editor.add(sources);
  say("notice", replaced.length === 0 ? "" : `Replaced ${replaced.map(editor.withoutSharedFolders).join(", ")}.`);
  defaultFlow = null;
  await check();
}

/** @param {boolean} all */
function remove(all) {
  editor.remove(all);
  defaultFlow = null;
  say("notice", "");
  void check();
}

part("query").addEventListener("input", noteChange);
part("query").addEventListener("submit", (event) => {
  event.preventDefault();
  void check();
});
part("query").addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) void check();
});
part("upload").addEventListener("change", () => void upload("upload", readFiles));
part("folder").addEventListener("change", () => void upload("folder", readFolder));
part("remove").addEventListener("click", () => remove(false));
part("remove-all").addEventListener("click", () => remove(true));
part("file").addEventListener("change", () => editor.showFile(select("file").selectedIndex));
part("flow").addEventListener("change", () => {
  editor.choose(select("flow").value);
  void check();
});
drawing.listen(toggle, editor.showLine);
if (editor.restore()) void check();
