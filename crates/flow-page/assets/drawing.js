// The pane with the drawing: zooming, panning, opening subflows, and marking a run.

import { button, make, part } from "./dom.js";

/** @typedef {import("./api.js").Step} Step */

/** At this scale the text has 9 pixels. Fitting goes no lower, though zooming out does. */
const READABLE = 0.75;
const [SMALLEST, LARGEST, ZOOM_STEP] = [0.1, 4, 1.25];
/** A pointer that moves further than this drags, and does not click. */
const CLICK_PIXELS = 4;
const pane = part("drawing");

/** @type {?{svg: SVGSVGElement, text: string, flow: string}} */
let shown = null;
let scale = 1;

/** The file of the flow that is drawn. */
export const drawnFlow = () => shown?.flow;

/** @param {string} selector */
const all = (selector) => [...pane.querySelectorAll(selector)].filter((element) => element instanceof SVGElement);

/**
 * Shows a drawing. If it is of the same flow, the view stays where it is.
 * @param {string} text
 * @param {string} flow
 */
export function show(text, flow) {
  const svg = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
  if (!(svg instanceof SVGSVGElement)) return clear("The drawing cannot be shown.");
  const [isSame, left, top] = [shown?.flow === flow, pane.scrollLeft, pane.scrollTop];
  pane.replaceChildren(svg);
  shown = { svg, text, flow };
  for (const state of all("[data-open]")) {
    Object.assign(state, { tabIndex: 0, role: "button", ariaExpanded: state.dataset.open });
  }
  part("tools").inert = false;
  if (isSame) {
    resize(scale);
    pane.scrollTo(left, top);
  } else {
    fit();
  }
}

/** @param {string} why */
export function clear(why) {
  shown = null;
  part("tools").inert = true;
  pane.replaceChildren(make("p", why, "quiet"));
}

/**
 * Marks a run up to its last step. A step inside a collapsed subflow marks the state that calls it.
 * @param {Step[]} steps
 * @param {boolean} follow whether to bring the last step into view
 */
export function mark(steps, follow) {
  for (const marked of all(".visited")) marked.classList.remove("visited", "current");
  const [states, arrows] = [groupBy("state"), groupBy("to")];
  /** @type {SVGElement[]} */
  let current = [];
  let previous = "";
  for (const { state, stays, file, line } of steps) {
    /** @param {SVGElement} arrow */
    const fit = ({ dataset: it }) =>
      3 * Number(it.from === previous) + 2 * Number(it.file === file && it.line === String(line)) + Number(it.from?.endsWith("*"));
    const fitting = (stays || previous === "" ? [] : (arrows.get(state) ?? [])).filter((arrow) => fit(arrow) > 0);
    const most = Math.max(...fitting.map(fit));
    const taken = fitting.filter((arrow) => fit(arrow) === most);
    previous = states.has(state) ? state : previous;
    current = [...(states.get(previous) ?? []), ...taken];
    current.forEach((element) => element.classList.add("visited"));
  }
  current.forEach((element) => element.classList.add("current"));
  if (follow) reveal(current[0]);
}

/**
 * Calls back when the user opens or closes a subflow, or clicks anything else that has a line.
 * @param {(state: string) => Promise<void>} onToggle
 * @param {(place: import("./api.js").Place) => void} onPick
 */
export function listen(onToggle, onPick) {
  /** @param {?EventTarget} target */
  const activate = async (target) => {
    const group = target instanceof SVGElement ? target.closest("[data-line]") : null;
    if (!(group instanceof SVGElement)) return;
    const { state = "", open, file = "", line } = group.dataset;
    if (open === undefined) return onPick({ file, line: Number(line) });
    const before = group.getBoundingClientRect();
    await onToggle(state);
    // The state stays under the pointer, however the drawing has grown.
    const redrawn = groupBy("state").get(state)?.[0];
    const after = redrawn?.getBoundingClientRect() ?? before;
    pane.scrollBy((after.left + after.right - before.left - before.right) / 2, after.top - before.top);
    redrawn?.focus({ preventScroll: true });
  };
  pane.addEventListener("keydown", (event) => {
    if (event.target === pane || !["Enter", " "].includes(event.key)) return;
    event.preventDefault();
    void activate(event.target);
  });
  let hasDragged = false;
  pane.addEventListener("click", ({ target }) => void (hasDragged || activate(target)));
  pane.addEventListener("pointerdown", (down) => {
    hasDragged = false;
    // A finger scrolls the pane without help, and so does a scroll bar.
    const isOnBar = down.target === pane && (down.offsetX >= pane.clientWidth || down.offsetY >= pane.clientHeight);
    if (down.pointerType === "touch" || down.button !== 0 || isOnBar) return;
    const [left, top, drag] = [pane.scrollLeft, pane.scrollTop, new AbortController()];
    const { signal } = drag;
    addEventListener("pointermove", ({ clientX, clientY }) => {
      const [right, lower] = [clientX - down.clientX, clientY - down.clientY];
      hasDragged ||= Math.hypot(right, lower) > CLICK_PIXELS;
      if (hasDragged) pane.scrollTo(left - right, top - lower);
    }, { signal });
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => drag.abort(), { signal });
  });
}

/** @param {string} key the name of a `data-` attribute */
function groupBy(key) {
  /** @type {Map<string, SVGElement[]>} */
  const groups = new Map();
  for (const element of all(`[data-${key}]`)) {
    const name = element.dataset[key] ?? "";
    groups.set(name, [...(groups.get(name) ?? []), element]);
  }
  return groups;
}

/** @param {number} wanted */
function resize(wanted) {
  if (shown === null) return;
  scale = Math.min(LARGEST, Math.max(SMALLEST, wanted));
  const { width, height } = shown.svg.viewBox.baseVal;
  shown.svg.setAttribute("width", String(width * scale));
  shown.svg.setAttribute("height", String(height * scale));
  button("actual").textContent = `${Math.round(scale * 100)}%`;
}

/**
 * Changes the scale, and keeps one point of the screen where it is: by default the pane's middle.
 * @param {number} wanted
 * @param {{clientX: number, clientY: number}} [point]
 */
function zoom(wanted, point) {
  if (shown === null) return;
  const [view, before, old] = [pane.getBoundingClientRect(), shown.svg.getBoundingClientRect(), scale];
  const { clientX: x, clientY: y } = point ?? { clientX: view.x + view.width / 2, clientY: view.y + view.height / 2 };
  resize(wanted);
  const after = shown.svg.getBoundingClientRect();
  pane.scrollBy(after.x + ((x - before.x) * scale) / old - x, after.y + ((y - before.y) * scale) / old - y);
}

/** Shows as much as can be read, from the start. */
function fit() {
  if (shown === null) return;
  const { width, height } = shown.svg.viewBox.baseVal;
  resize(Math.min(1, Math.max(READABLE, Math.min(pane.clientWidth / width, pane.clientHeight / height))));
  pane.scrollTo(0, 0);
  reveal(all("svg > [data-start]")[0]);
}

/**
 * Scrolls the pane, and never the page, until the element is in view.
 * @param {SVGElement | undefined} element
 */
function reveal(element) {
  const [view, box] = [pane.getBoundingClientRect(), element?.getBoundingClientRect()];
  if (box === undefined) return;
  const [right, bottom] = [view.left + pane.clientWidth, view.top + pane.clientHeight];
  pane.scrollBy(
    box.left < view.left || box.right > right ? (box.left + box.right - view.left - right) / 2 : 0,
    box.top < view.top || box.bottom > bottom ? box.top - view.top - pane.clientHeight / 3 : 0,
  );
}

function download() {
  if (shown === null) return;
  const href = URL.createObjectURL(new Blob([shown.text], { type: "image/svg+xml" }));
  const name = shown.svg.querySelector("title")?.textContent?.replaceAll("/", "-");
  Object.assign(document.createElement("a"), { href, download: `${name}.svg` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

part("zoom-in").addEventListener("click", () => zoom(scale * ZOOM_STEP));
part("zoom-out").addEventListener("click", () => zoom(scale / ZOOM_STEP));
part("actual").addEventListener("click", () => zoom(1));
part("fit").addEventListener("click", fit);
part("download").addEventListener("click", download);
// A pinch on a touchpad also comes as a wheel with Ctrl.
pane.addEventListener("wheel", (event) => {
  if (!event.ctrlKey) return;
  event.preventDefault();
  zoom(scale * ZOOM_STEP ** Math.max(-1, Math.min(1, -event.deltaY / 50)), event);
}, { passive: false });
