// The page's words for what the API reports.

/** A job's or a test's status or state. @type {Record<string, string>} */
const STATUSES = {
  "queued": "Queued", "running": "Running", "cancelled": "Cancelled", "ok": "OK", "exit": "Failed",
  "signal": "Crashed", "time-limit": "Time limit", "cpu-limit": "CPU limit", "memory-limit": "Memory limit",
  "output-limit": "Output limit", "compile-error": "Compile error", "rejected": "Rejected",
  "rule-violation": "Broke a rule", "error": "No verdict", "passed": "Passed", "failed": "Failed", "skipped": "Skipped",
};

/** By a remedy's kind or, for a limit, by the limit. @type {Record<string, string>} */
const REMEDIES = {
  "time": "To allow more, raise Time limit.",
  "memory": "To allow more, raise Memory limit.",
  "give-memory": "Raise Memory limit.",
  "choose-main-class": "Name one under Main class.",
  "choose-entry": "Choose one under Start from.",
  "name-encoding": "Save the file as UTF-8, and add it again.",
  "name-case-encoding": "Save the case as UTF-8, and add it again.",
  "give-library": "Only the server's operator can add a library.",
  "give-solution": "Add the reference solution to the tests, in a folder named solution.",
  "install-jdk": "The server's operator must install a JDK.",
  "raise-compile-time": "Only the server's operator can give the compiler more time.",
  "raise-compile-memory": "Only the server's operator can give the compiler more memory.",
  "allow-class-loaders": "Only the server's operator can allow them.",
};

/** @param {import("./types.js").Remedy | null | undefined} remedy @param {Record<string, unknown>} lowered the job's own limits */
export function remedyText(remedy, lowered) {
  // A limit that the job did not lower is the server's highest.
  return remedy && (!remedy.limit || lowered[remedy.limit]) ? REMEDIES[remedy.limit ?? remedy.kind] : undefined;
}

export const statusText = (/** @type {string} */ status) => STATUSES[status] ?? status;

/** The class that colours a status. @param {string} status */
export function statusClass(status) {
  if (["queued", "running", "cancelled", "skipped"].includes(status)) return "";
  return status === "ok" || status === "passed" ? "good" : "bad";
}

export const duration = (/** @type {number} */ ms) => ms < 1000 ? `${ms.toFixed(1)} ms` : `${(ms / 1000).toFixed(2)} s`;
export const size = (/** @type {number} */ bytes) =>
  bytes < 2 ** 20 ? `${Math.ceil(bytes / 1024)} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;

/** @param {string} timestamp */
export function date(timestamp) {
  const parts = /** @type {const} */ ({month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit"});
  return new Date(timestamp).toLocaleString(undefined, {...parts, hourCycle: "h23"});
}

/** The API's messages begin in lower case and have no full stop. @param {string} message */
export function sentence(message) {
  return message.replace(/^[a-z](?=[a-z]*\s)/, first => first.toUpperCase()).replace(/([^.!?])$/, "$1.");
}
