// Verdicts, counterexamples, findings and errors.

import { button, listItem, make, part } from "./dom.js";
import { mark } from "./drawing.js";
import { showLine, withoutSharedFolders } from "./editor.js";

/** @typedef {import("./api.js").Place} Place */

/** @type {import("./api.js").Step[]} */
let steps = [];
let shownStep = 0;
/** Whether the counterexample is of the flow that is drawn. */
let isDrawn = false;

/**
 * @param {?import("./api.js").Report} report none after an error, so that no earlier verdict is read as this one's
 * @param {string} [flow] the id of the flow that is drawn
 */
export function showReport(report, flow) {
  const { findings, specs } = report ?? { findings: [], specs: [] };
  /** @param {import("./api.js").Verdict} [verdict] */
  const trace = (verdict) => showTrace(verdict?.counterexample ?? [], verdict?.flow === flow);
  const verdicts = specs.map((verdict) => {
    const formula = `${verdict.flow === flow ? "" : `in ${verdict.flow}, `}${verdict.formula}`;
    return verdict.holds
      ? make("p", `Holds: ${formula}`, "holds")
      : make("button", `Fails: ${formula}`, "fails", () => trace(verdict));
  });
  part("verdicts").replaceChildren(...verdicts);
  trace(specs.find(({ holds }) => !holds));
  part("findings").replaceChildren(findings.length === 0 ? make("li", "None.", "quiet") : "");
  const ranks = ["error", "warning", "note"];
  for (const finding of [...findings].sort((a, b) => ranks.indexOf(a.severity) - ranks.indexOf(b.severity))) {
    const { file, line, severity, message, children } = finding;
    const item = make("button", `${withoutSharedFolders(file)}:${line}: ${severity}: ${message}`, severity, () => showLine(finding));
    if (children) item.append(make("span", `holds for ${children.map((child) => child.flow).join(", ")}`, "quiet"));
    part("findings").append(listItem(item));
  }
  part("defects").hidden = report === null;
}

/**
 * @param {string} message empty for none
 * @param {Place} [place]
 */
export function showError(message, place) {
  part("error").replaceChildren(place ? make("button", message, "", () => showLine(place)) : message);
  part("error").hidden = message === "";
}

/** @param {boolean} isStale whether the text has changed since it was checked */
export function showStale(isStale) {
  part("results").classList.toggle("stale", isStale);
  part("stale").hidden = !isStale;
}

/** Marks the counterexample again, on a new drawing. */
export function markAgain() {
  mark(isDrawn ? steps.slice(0, shownStep + 1) : [], false);
}

/**
 * @param {import("./api.js").Step[]} counterexample
 * @param {boolean} isOfDrawing
 */
function showTrace(counterexample, isOfDrawing) {
  [steps, isDrawn] = [counterexample, isOfDrawing];
  part("trace").hidden = steps.length === 0;
  part("steps").replaceChildren();
  steps.forEach(({ event, state, stays, loop }, index) => {
    const cause = event === null ? "" : `${event} → `;
    const text = `${index + 1}. ${stays ? "stays at " : cause}${state}`;
    const item = listItem(make("button", text, "", () => showStep(index)));
    item.classList.toggle("loop", loop);
    part("steps").append(item);
  });
  markAgain();
  showStep(0);
}

/** @param {number} index */
function showStep(index) {
  if (index < 0 || index >= steps.length) return;
  shownStep = index;
  const sofar = steps.slice(0, index + 1);
  mark(isDrawn ? sofar : [], true);
  part("steps").querySelectorAll("button").forEach((item, at) => {
    item.ariaCurrent = at === index ? "step" : null;
    if (at === index) item.scrollIntoView({ block: "nearest" });
  });
  const values = new Map(sofar.flatMap((step) => Object.entries(step.set)));
  part("values").textContent = [...values].map(([name, value]) => `${name} = ${value}`).join(", ");
  part("position").textContent = `${index + 1} of ${steps.length}`;
  button("previous").disabled = index === 0;
  button("next").disabled = index === steps.length - 1;
}

part("previous").addEventListener("click", () => showStep(shownStep - 1));
part("next").addEventListener("click", () => showStep(shownStep + 1));
part("trace").addEventListener("keydown", ({ key }) => {
  if (key === "ArrowLeft") showStep(shownStep - 1);
  if (key === "ArrowRight") showStep(shownStep + 1);
});
