// Finding and making elements.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function find(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page lacks #${id}`);
  return element;
}

/** @param {string} id */
export const part = (id) => find(id, HTMLElement);
/** @param {string} id */
export const input = (id) => find(id, HTMLInputElement);
/** @param {string} id */
export const select = (id) => find(id, HTMLSelectElement);
/** @param {string} id */
export const button = (id) => find(id, HTMLButtonElement);
/** @param {string} id */
export const area = (id) => find(id, HTMLTextAreaElement);

/**
 * @param {string} tag
 * @param {string} text
 * @param {string} className
 * @param {() => void} [onClick]
 */
export function make(tag, text, className, onClick) {
  const element = Object.assign(document.createElement(tag), { textContent: text, className });
  if (onClick) element.addEventListener("click", onClick);
  return element;
}

/** @param {HTMLElement} child */
export function listItem(child) {
  const item = document.createElement("li");
  item.append(child);
  return item;
}

/**
 * Shows a message, or hides its element if there is none.
 * @param {string} id
 * @param {string} text
 */
export function say(id, text) {
  Object.assign(part(id), { textContent: text, hidden: text === "" });
}
