// Whatever comes from a guest or a file reaches the page as a text node, and never as markup.

export const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
export const field = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {(Node | string)[]} children @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 */
export function element(tag, children = [], properties = {}) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children);
  return made;
}

/** @param {(Node | string)[]} children @param {() => unknown} onclick @param {Partial<HTMLButtonElement>} properties */
export function button(children, onclick, properties = {}) {
  return element("button", children, {type: "button", onclick, ...properties});
}

/**
 * Changes the page. If that removes or hides the focused element, the focus goes to the new
 * element with the same id, or else to `fallback`.
 * @param {string} fallback @param {() => void} change
 */
export function keepFocus(fallback, change) {
  const before = document.activeElement;
  change();
  if (!before || before === document.body || before.checkVisibility()) return;
  const heirs = [before.id, fallback, "run"].map(id => id ? document.getElementById(id) : null);
  heirs.find(heir => heir?.checkVisibility())?.focus({preventScroll: true});
}

/** Shows a paragraph with this text, or hides it if there is none. @param {string} id @param {string} text */
export function say(id, text) {
  Object.assign(byId(id), {textContent: text, hidden: !text});
}

/** @param {string} name @param {BlobPart[]} parts */
export function download(name, parts) {
  const href = URL.createObjectURL(new Blob(parts, {type: "application/octet-stream"}));
  element("a", [], {href, download: name}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
