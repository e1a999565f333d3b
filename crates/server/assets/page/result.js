// Draws one job's state and result.

import {toBytes} from "./content.js";
import {button, byId, download, element, keepFocus, say} from "./dom.js";
import {Output} from "./output.js";
import {duration, remedyText, size, statusClass, statusText} from "./words.js";

/** @import {Denial, FinishedJob, Test} from "./types.js" */
/** The job's files, and the way to one of their lines. @typedef {{names: string[], goTo: (name: string, line: number) => unknown}} Sources */

/** Error output that is longer gets no links. */
const LONGEST_LINKED = 100_000;
/** As javac, gcc, Python and tsc write a place: `Main.java:3`, `main.py", line 3` and `main.ts(3,`. */
const PLACE = /([\p{L}\p{N}_$./-]+\.\w+)(?::|", line |\()(\d+)/gu;

/** @type {Record<string, Output>} */
export const outputs = {stdout: new Output("stdout"), stderr: new Output("stderr")};

/** @param {string} text */
export function showStatus(text, className = "") {
  Object.assign(byId("status"), {textContent: text, className});
}

/** Removes all that a job reported, and leaves only this status. @param {string} status */
export function clear(status, className = "") {
  keepFocus("result", () => {
    ["message", "tests", "findings", "collected", "denials", "timeline"].forEach(id => fill(id, []));
    Object.values(outputs).forEach(output => output.clear());
    byId("usage").replaceChildren();
    byId("delete").hidden = true;
  });
  say("error", "");
  showStatus(status, className);
}

/** @param {FinishedJob} job @param {Sources} sources @param {Record<string, unknown>} limits those that the job asked for */
export function conclude(job, sources, limits) {
  const {report, timeline = [], check = []} = job, tests = job.tests?.tests ?? [];
  const status = job.state === "cancelled" ? job.state : report.status;
  showStatus(headline(job, status), statusClass(status));
  byId("delete").hidden = false;

  const usage = [
    ["Compile", report.compile_ms && duration(report.compile_ms)],
    ["Wall", report.wall_ms && duration(report.wall_ms)],
    ["CPU", report.cpu_ms && duration(report.cpu_ms)],
    ["Memory", report.peak_memory_bytes && size(report.peak_memory_bytes)],
    ["Start", report.cpu_ms && (report.warm ? "warm" : "cold")],
  ];
  byId("usage").replaceChildren(...usage.flatMap(([name, value]) =>
    value ? element("div", [element("dt", [`${name}`]), element("dd", [`${value}`])]) : []));

  const why = job.state === "cancelled" ? [] : [report.message, remedyText(report.remedy, limits)];
  const said = [job.compiler_output, ...why, ...report.notes, ...job.tests?.notes ?? []];
  const message = [...new Set(said.map(text => text?.trimEnd()).filter(Boolean))].join("\n");
  fill("message", message ? withLinks(message, sources) : []);

  for (const [name, output] of Object.entries(outputs)) {
    output.draw();
    output.base64 = name === "stdout" ? job.stdout_base64 : job.stderr_base64;
  }
  const {stdout, stderr} = outputs;
  if (stderr.text.length < LONGEST_LINKED) keepFocus("stderr", () => stderr.view.replaceChildren(...withLinks(stderr.text, sources)));
  // The output of tests is only a list of them, for clients that read nothing else.
  if (job.tests) stdout.clear();

  fill("tests", tests.map(test => describeTest(test, sources)));
  fill("collected", Object.entries(job.files).map(([name, content]) =>
    element("li", [button([name], () => download(name, [toBytes(content)]), {className: "link"})])));
  fill("findings", table(["Severity", "Where", "Finding"], check.flatMap(({input, findings}) =>
    findings.map(finding => [finding.severity, finding.file || input, finding.message]))));
  fill("denials", tests.length ? [] : denialRows(report.denials));
  fill("timeline", table(["Time", "Event"], timeline.map(({ms, events, refused_by}) =>
    [duration(ms), events.join(" ") + (refused_by ? `, refused by ${refused_by}` : "")])));
}

/** @param {FinishedJob} job @param {string} status */
function headline({report, tests, check}, status) {
  const counted = tests?.tests.filter(test => test.status !== "skipped") ?? [];
  if (counted.length && (status === "ok" || status === "exit")) {
    return `${statusText(status)}: ${counted.filter(test => test.status === "passed").length} of ${counted.length} passed`;
  }
  if (check && status === "exit") return "Failed the check";
  if (status === "exit") return `Failed with exit code ${report.exit_code}`;
  return status === "error" ? "No verdict: the job could not be carried out" : statusText(status);
}

/** @param {Test} test @param {Sources} sources */
function describeTest(test, sources) {
  const usage = [
    test.wall_ms && `${duration(test.wall_ms)} wall`, test.cpu_ms && `${duration(test.cpu_ms)} CPU`,
    test.peak_memory_bytes && size(test.peak_memory_bytes),
  ];
  const why = test.trace?.includes(test.message ?? "") ? [test.trace] : [test.message, test.trace];
  const texts = [why.filter(Boolean).join("\n"), test.output].filter(Boolean);
  return element("li", [
    element("div", [
      element("strong", [statusText(test.status)], {className: statusClass(test.status)}),
      element("span", [/^\d+$/.test(test.name) ? `Case ${test.name}` : test.name]),
      element("span", [usage.filter(Boolean).join(" · ")], {className: "quiet end"}),
    ], {className: "row"}),
    ...texts.map(text => element("pre", withLinks(text, sources))),
    ...test.denials.length ? [element("table", denialRows(test.denials))] : [],
  ]);
}

/** @param {Denial[]} denials */
function denialRows(denials) {
  return table(["Denied", "Target", "Times", "Why"],
    denials.map(({action, target, count, rule}) => [action, target, `${count}`, rule ?? "not granted"]));
}

/** Text in which each place in one of the job's files leads there. @param {string} text @param {Sources} sources */
function withLinks(text, {names, goTo}) {
  /** @type {(Node | string)[]} */
  const parts = [];
  let done = 0;
  for (const {0: place, 1: path, 2: line, index} of text.matchAll(PLACE)) {
    // A compiler may put the work directory before a name, and a stack trace drops its folder.
    const name = names.find(name => `/${path}`.endsWith(`/${name}`)) ?? names.find(name => name.endsWith(`/${path}`));
    if (!name) continue;
    parts.push(text.slice(done, index), button([place], () => goTo(name, Number(line)), {className: "link"}));
    done = index + place.length;
  }
  return [...parts, text.slice(done)];
}

/** A section is there only while it has content. @param {string} id @param {(Node | string)[]} content */
function fill(id, content) {
  byId(id).replaceChildren(...content);
  /** @type {HTMLElement} */ (byId(id).parentElement).hidden = content.length === 0;
}

/** @param {string[]} headings @param {string[][]} rows */
function table(headings, rows) {
  const row = (/** @type {"th" | "td"} */ tag, /** @type {string[]} */ cells) =>
    element("tr", cells.map(cell => element(tag, [cell])));
  return rows.length ? [row("th", headings), ...rows.map(cells => row("td", cells))] : [];
}
