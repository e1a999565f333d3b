// Between bytes and the API's content, which is UTF-8 text or base64.

/** @import {Content} from "./types.js" */

/** @param {Uint8Array} bytes @returns {Content} */
export function toContent(bytes) {
  try {
    if (!bytes.includes(0)) return new TextDecoder("utf-8", {fatal: true, ignoreBOM: true}).decode(bytes);
  } catch {
    // It is not UTF-8, and is kept as it is.
  }
  let binary = "";
  for (let at = 0; at < bytes.length; at += 8192) binary += String.fromCharCode(...bytes.subarray(at, at + 8192));
  return {base64: btoa(binary)};
}

/** @param {Content} content */
export function toBytes(content) {
  if (typeof content === "string") return new TextEncoder().encode(content);
  const binary = atob(content.base64), bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}

/** Empty for content that is not text. @param {Content | undefined} content */
export function textOf(content) {
  return typeof content === "string" ? content : "";
}

/** The `Main-Class` in a jar's manifest. Empty for a library, or for a file that is no zip. @param {Content} jar */
export async function mainClassOfJar(jar) {
  const bytes = toBytes(jar), view = new DataView(bytes.buffer);
  const u16 = (/** @type {number} */ at) => view.getUint16(at, true);
  const u32 = (/** @type {number} */ at) => view.getUint32(at, true);
  const END_OF_DIRECTORY = 0x06054b50, DIRECTORY_ENTRY = 0x02014b50, STORED = 0;
  try {
    let end = bytes.length - 22;
    while (u32(end) !== END_OF_DIRECTORY) end--;
    for (let at = u32(end + 16); u32(at) === DIRECTORY_ENTRY; at += 46 + u16(at + 28) + u16(at + 30) + u16(at + 32)) {
      const name = new TextDecoder().decode(bytes.subarray(at + 46, at + 46 + u16(at + 28)));
      if (name.toUpperCase() !== "META-INF/MANIFEST.MF") continue;
      const header = u32(at + 42), start = header + 30 + u16(header + 26) + u16(header + 28);
      const data = new Blob([bytes.subarray(start, start + u32(at + 20))]).stream();
      const plain = u16(at + 10) === STORED ? data : data.pipeThrough(new DecompressionStream("deflate-raw"));
      // A line that starts with a space continues the one before.
      const manifest = (await new Response(plain).text()).replace(/\r?\n /g, "");
      return /^Main-Class: *(\S+)/im.exec(manifest)?.[1] ?? "";
    }
  } catch {
    // The server says what is wrong with a damaged jar.
  }
  return "";
}
