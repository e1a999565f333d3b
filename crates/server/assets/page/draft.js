// The job that is being written, and what Run makes of it. Nothing here touches the page.

import {mainClassOfJar, textOf} from "./content.js";
import {SAMPLES} from "./samples.js";

/** @import {Body, Case, Content, JobRequest, Language} from "./types.js" */
/**
 * @typedef {object} DraftFile
 * @property {string} name
 * @property {Content} content
 * @property {boolean} [isSample] the user has not changed it, so it gives way to their files
 * @property {boolean} [isUnnamed] the page chose its name, and may change that to suit its language
 * @property {boolean} [isTest] it came in the `tests` of a job
 * @property {boolean} [isLost] it was too large to keep across a reload
 * @property {string} [mainClass] of a jar that can be run
 */
/**
 * @typedef {object} Draft
 * @property {string} language
 * @property {DraftFile[]} files
 * @property {string} current the name of the file in the editor
 * @property {string} entry the name of the file to start from
 * @property {string} [formerEntry] one that lost its `main` while it was edited, and may regain it
 * @property {string} task `run`, `cases`, `tests` or `check`
 * @property {string} main
 * @property {string} args
 * @property {Content} stdin
 * @property {string} time
 * @property {string} memory
 * @property {Case[]} cases
 * @property {Partial<Body>} extras what an opened job had that the page has no field for
 */

/** In these languages, a file can be started from only if it defines `main`. @type {Record<string, RegExp>} */
const DEFINES_MAIN = {
  java: /\bvoid\s+main\s*\(/, c: /\bmain\s*\(/, cpp: /\bmain\s*\(/,
  go: /\bfunc\s+main\s*\(/, rust: /\bfn\s+main\s*\(/, kotlin: /\bfun\s+main\s*\(/,
  pytest: /\bdef\s+test/,
};
/** These compile all their sources together, so a second `main` is left out. */
const LINKED = ["c", "cpp", "go", "kotlin"];

/** What is wrong with a draft, and in which of the page's fields. */
export class DraftError extends Error {
  /** @param {string} message @param {string} about */
  constructor(message, about) {
    super(message);
    this.about = about;
  }
}

export const isJava = (/** @type {string} */ language) => language === "java" || language === "junit";
const extensionOf = (/** @type {string} */ name) => /\.([^./]+)$/.exec(name)?.[1].toLowerCase() ?? "";
const stemOf = (/** @type {string} */ name) => name.replace(/^.*\/|\.[^./]*$/g, "");
/** A source without its comments and strings. @param {DraftFile} file */
const codeOf = file => textOf(file.content).replace(/\/\/.*|\/\*[^]*?(\*\/|$)|'"'|"(?:\\.|[^"\\\n])*"/g, " ");
const defaultName = (/** @type {Language} */ language) => language.source ?? "run";

/** @param {DraftFile} file @param {Language} language */
function belongsTo({name}, language) {
  return name === defaultName(language) || language.extensions.includes(extensionOf(name));
}

/** @param {Language} language @returns {DraftFile} */
function sample(language) {
  return {name: defaultName(language), content: SAMPLES[language.name] ?? "", isSample: true, isUnnamed: true};
}

/** @param {Language} language @returns {Draft} */
export function newDraft(language) {
  const file = sample(language);
  return {
    language: language.name, files: [file], current: file.name, entry: file.name, task: "run",
    main: "", args: "", stdin: "", time: "", memory: "", cases: [], extras: {},
  };
}

/** The files that a run could start from, the likeliest first. @param {DraftFile[]} files @param {Language} language */
export function entries(files, language) {
  const own = files.filter(file => belongsTo(file, language) && !file.isTest);
  const pattern = DEFINES_MAIN[language.name];
  const hasMain = (/** @type {DraftFile} */ file) => extensionOf(file.name) === "jar"
    ? file.mainClass
    : !pattern || typeof file.content !== "string" || pattern.test(codeOf(file));
  const rank = (/** @type {DraftFile} */ file) =>
    /^(main|__main__|index)$/i.test(stemOf(file.name)) ? 0 : isImported(file, own) ? 2 : 1;
  const startable = own.some(hasMain) ? own.filter(hasMain) : own;
  return startable.map(file => ({file, rank: rank(file)})).sort((a, b) => a.rank - b.rank).map(({file}) => file);
}

/** The classes that the user may mean as the main one. @param {Draft} draft */
export function mainClasses({files}) {
  return files.flatMap(file => {
    const code = extensionOf(file.name) === "java" ? codeOf(file) : "";
    if (!DEFINES_MAIN.java.test(code)) return file.mainClass ?? [];
    const prefix = /\bpackage\s+([\w.]+)/.exec(code)?.[1].concat(".") ?? "";
    const classes = code.split(/\b(?:class|interface|enum|record)\s+/).filter(part => DEFINES_MAIN.java.test(part));
    return classes.map(part => prefix + part.split(/[\s{<(]/)[0]);
  });
}

/** The tasks that suit a draft. @param {Draft} draft */
export function tasks({language, files}) {
  if (language === "junit" || language === "pytest") return ["run"];
  const forJava = [...files.some(file => file.isTest) ? ["tests"] : [], "check"];
  return ["run", "cases", ...language === "java" ? forJava : []];
}

/** Makes the draft's choices fit its files. Call it after any change. @param {Draft} draft @param {Language} language */
export function reconcile(draft, language) {
  for (const file of draft.files.filter(file => file.isUnnamed && extensionOf(file.name) === "java")) {
    // javac wants a file named for its public class. What is between braces is nested.
    let outer = codeOf(file);
    for (let last = ""; last !== outer;) [last, outer] = [outer, outer.replace(/\{[^{}]*\}/g, ";")];
    const name = /\bpublic\s+(?:[\w-]+\s+)*?(?:class|interface|enum|record)\s+([\p{L}\p{N}_$]+)/u.exec(outer)?.[1];
    if (name) rename(draft, file, `${name}.java`);
  }
  const startable = entries(draft.files, language).map(file => file.name);
  if (draft.formerEntry && startable.includes(draft.formerEntry)) [draft.entry, draft.formerEntry] = [draft.formerEntry, undefined];
  if (!startable.includes(draft.entry)) {
    if (draft.entry === draft.current) draft.formerEntry = draft.entry;
    draft.entry = startable[0] ?? "";
  }
  if (!draft.files.some(file => file.name === draft.current)) draft.current = draft.entry || (draft.files[0]?.name ?? "");
  if (!tasks(draft).includes(draft.task)) draft.task = "run";
  if (draft.task === "cases" && draft.cases.length === 0) draft.cases.push({stdin: draft.stdin, expected: ""});
}

/** Whether the name was free. @param {Draft} draft @param {DraftFile} file @param {string} name */
export function rename(draft, file, name) {
  if (draft.files.some(other => other !== file && other.name === name)) return false;
  if (draft.current === file.name) draft.current = name;
  if (draft.entry === file.name) draft.entry = name;
  if (draft.formerEntry === file.name) draft.formerEntry = name;
  file.name = name;
  return true;
}

/** The user's files in that language run, or else what they typed. Failing both, its sample does.
 * @param {Draft} draft @param {Language} language */
export function chooseLanguage(draft, language) {
  if (isJava(draft.language) !== isJava(language.name)) Object.assign(draft, {main: "", extras: {}});
  draft.language = language.name;
  draft.files = draft.files.filter(file => !file.isSample);
  if (!draft.files.some(file => belongsTo(file, language))) {
    const typed = draft.files.find(file => file.isUnnamed);
    if (typed) rename(draft, typed, defaultName(language));
    else draft.files.push(sample(language));
  }
  draft.entry = draft.current = entries(draft.files, language)[0]?.name ?? "";
}

/** A program among the new files is what runs next, in the language that its name tells.
 * @param {Draft} draft @param {DraftFile[]} added @param {Language[]} languages */
export async function addFiles(draft, added, languages) {
  await readManifests(added);
  const isProgram = (/** @type {DraftFile} */ file) => extensionOf(file.name) !== "jar" || file.mainClass;
  const hasCode = added.some(file => languages.some(language => belongsTo(file, language)));
  const kept = draft.files.filter(file => !(hasCode && file.isSample) && added.every(({name}) => name !== file.name));
  // Beside no other file, the language that was chosen says nothing of the new ones.
  const language = languageOf(added.filter(isProgram), kept.length ? draft.language : "", languages);
  draft.files = [...kept, ...added];
  draft.current = added[0].name;
  if (hasCode) delete draft.extras.only_reachable;
  const chosen = language ?? (hasCode && kept.length === 0 ? languageOf(added, draft.language, languages) : undefined);
  if (!chosen) return;
  if (chosen.name !== draft.language) Object.assign(draft, {language: chosen.name, extras: {}});
  // A module that an earlier file imports, or a source without `main`, only joins the program.
  const first = entries(draft.files, chosen).find(file => added.includes(file));
  const isModule = first && !DEFINES_MAIN[chosen.name] && isImported(first, kept);
  if (first && !isModule) Object.assign(draft, {entry: first.name, current: first.name, main: ""});
}

/** @param {DraftFile} file @param {DraftFile[]} others */
function isImported(file, others) {
  const imports = others.flatMap(other => other === file ? [] : textOf(other.content).match(/^.*\b(import|require|source)\b.*/gm) ?? []);
  return imports.some(line => line.split(/[^\w-]+/).includes(stemOf(file.name)));
}

/** @param {DraftFile[]} files @param {string} current @param {Language[]} languages */
function languageOf(files, current, languages) {
  const fitting = languages.filter(language => files.some(file => belongsTo(file, language)));
  const named = (/** @type {string} */ name) => fitting.find(language => language.name === name);
  const hasJUnit = files.some(file => extensionOf(file.name) === "java" && /\borg\.junit\./.test(codeOf(file)));
  const hasPytest = files.some(file => /^test_.*\.py$|_test\.py$/.test(file.name));
  const count = (/** @type {Language} */ language) => files.filter(file => belongsTo(file, language)).length;
  const hasMain = files.some(file => file.mainClass || DEFINES_MAIN.java.test(codeOf(file)));
  return (hasJUnit ? named("junit") : hasPytest ? named("pytest") : undefined)
    ?? named(current === "junit" && hasMain ? "java" : current)
    ?? fitting.sort((a, b) => count(b) - count(a))[0];
}

/** @param {DraftFile[]} files */
async function readManifests(files) {
  for (const file of files) {
    if (extensionOf(file.name) === "jar") file.mainClass = await mainClassOfJar(file.content) || undefined;
  }
}

/** The files that are not sent, since they would take the place of what the run starts from.
 * @param {Draft} draft @param {Language} language */
export function unusedFiles(draft, language) {
  const entry = draft.files.find(file => file.name === draft.entry);
  const others = draft.files.filter(file => file !== entry);
  if (!entry || !hasEntry(draft)) return [];
  if (LINKED.includes(language.name)) {
    return others.filter(file => belongsTo(file, language) && DEFINES_MAIN[language.name].test(codeOf(file)));
  }
  const shadowing = {jar: ["java", "class"], class: ["java"]}[extensionOf(entry.name)] ?? [];
  return others.filter(file => shadowing.includes(extensionOf(file.name)) || entry.mainClass && file.mainClass === entry.mainClass);
}

/** Whether the task starts from one file, where others take all files alike. @param {Draft} draft */
export function hasEntry({language, task}) {
  return !["junit", "multi-file"].includes(language) && (task === "run" || task === "cases");
}

/** @param {Draft} draft @param {Language} language @returns {JobRequest} */
export function toRequest(draft, language) {
  const unused = unusedFiles(draft, language), files = draft.files.filter(file => !unused.includes(file));
  const lost = files.find(file => file.isLost);
  if (lost) throw new DraftError(`${lost.name} was too large to keep across the reload. Add it again.`, "upload");
  if (!files.some(file => belongsTo(file, language))) {
    throw new DraftError(`There is no ${language.title} file to run. Add one, or choose another language.`, "upload");
  }
  const contents = (/** @type {boolean} */ areTests) => Object.fromEntries(files
    .filter(file => (draft.task === "tests" && !!file.isTest) === areTests).map(file => [file.name, file.content]));
  const {time, memory, task, extras} = draft;
  /** @type {Body} */
  const body = {...extras, language: language.name, files: contents(false)};
  if (task !== "check") body.limits = {...extras.limits, time: time.trim() || undefined, memory: memory.trim() || undefined};
  if (hasEntry(draft)) body.entry = draft.entry;
  else delete body.only_reachable;
  if (hasEntry(draft) && language.name === "java") body.main = draft.main.trim() || undefined;
  if (takesArguments(draft)) body.args = splitWords(draft.args);
  if (takesInput(draft)) Object.assign(body, {stdin: draft.stdin, timeline: true});
  if (task === "cases") body.cases = draft.cases;
  if (task === "tests") body.tests = contents(true);
  return {kind: task === "run" || task === "check" ? task : "test", body};
}

export const takesInput = (/** @type {Draft} */ draft) => draft.task === "run" && draft.language !== "junit";
export const takesArguments = (/** @type {Draft} */ draft) => takesInput(draft) || draft.task === "cases";

/** @param {JobRequest} request @returns {Promise<Draft>} */
export async function fromRequest({kind, body}) {
  const {language, files = {}, tests, cases = [], entry = "", main = "", args = [], stdin = "", limits = {}, ...rest} = body;
  const {time = "", memory = "", ...otherLimits} = limits;
  /** @type {Partial<Body>} */
  const extras = Object.keys(otherLimits).length ? {...rest, limits: otherLimits} : rest;
  delete extras.timeline;
  if (Object.keys(files).length === 1) delete extras.only_reachable;
  /** @type {DraftFile[]} */
  const all = [
    ...Object.entries(files).map(([name, content]) => ({name, content})),
    ...Object.entries(tests ?? {}).map(([name, content]) => ({name, content, isTest: true})),
  ];
  await readManifests(all);
  return {
    language, files: all, current: entry, entry, task: kind !== "test" ? kind : tests ? "tests" : "cases",
    main, args: args.map(quote).join(" "), stdin, time: `${time}`, memory: `${memory}`, cases, extras,
  };
}

/** Words are separated by spaces. Quotes keep spaces in, and in double quotes so does a backslash. @param {string} text */
function splitWords(text) {
  const PIECE = /"((?:\\.|[^"\\])*)"|'([^']*)'|([^\s"']+)/g;
  if (/["']/.test(text.replace(PIECE, ""))) throw new DraftError("The arguments have a quote that is not closed.", "args");
  const words = text.match(new RegExp(`(?:${PIECE.source})+`, "g")) ?? [];
  const unescape = (/** @type {string} */ quoted) => quoted.replace(/\\(["\\n])/g, (_, c) => c === "n" ? "\n" : c);
  return words.map(word => word.replace(PIECE, (_, double, single, bare) => single ?? bare ?? unescape(double)));
}

/** @param {string} word */
function quote(word) {
  return /^[^\s"']+$/.test(word) ? word : `"${word.replace(/["\\]/g, "\\$&").replace(/\n/g, "\\n")}"`;
}
