// Reads the files that the user chose.

/** @typedef {{name: string, text: string}} Source */

/** What a flow, or the configuration of a flow registry, must hold. The server looks closer. */
const RELEVANT = /schema\/webflow|<flow[\s>/]|-state\s|Flow(Definition)?RegistryFactoryBean/;
const BUILD_FILE = /^(pom\.xml|build\.xml|(build|settings)\.gradle(\.kts)?)$/;
/** Beside a build file, these hold copies of the sources. */
const OUTPUT_FOLDERS = ["target", "build", "out", "bin", "dist"];
/** More than the server takes in one request, in any encoding. */
const MOST_BYTES = 8 << 20;

/**
 * Decodes as the byte order mark or the XML declaration says.
 * @param {File} file
 */
async function textOf(file) {
  const bytes = new Uint8Array(await file.slice(0, MOST_BYTES).arrayBuffer());
  const start = String.fromCharCode(...bytes.subarray(0, 200));
  const marked = start.startsWith("\xff\xfe") ? "utf-16le" : start.startsWith("\xfe\xff") ? "utf-16be" : null;
  const declared = start.match(/^<\?xml[^>]*encoding\s*=\s*["']((?!utf)[\w-]+)/i)?.[1];
  try {
    return new TextDecoder(marked ?? declared).decode(bytes);
  } catch {
    return new TextDecoder().decode(bytes);
  }
}

/**
 * @param {File[]} files
 * @returns {Promise<Source[]>}
 */
export function readFiles(files) {
  return Promise.all(files.map(async (file) => ({ name: file.webkitRelativePath || file.name, text: await textOf(file) })));
}

/**
 * The flows and the configuration among a folder's files, as `skep flow check` finds them.
 * @param {File[]} files
 */
export async function readFolder(files) {
  const builds = files.filter(({ name }) => BUILD_FILE.test(name));
  const outputs = builds.flatMap(({ name, webkitRelativePath: path }) =>
    OUTPUT_FOLDERS.map((folder) => `${path.slice(0, -name.length)}${folder}/`),
  );
  const sources = [];
  for (const file of files) {
    const path = file.webkitRelativePath;
    const isLeftOut = /\/(\.|node_modules\/)/.test(path) || outputs.some((folder) => path.startsWith(folder));
    if (/\.xml$/i.test(path) && !isLeftOut) {
      sources.push(...(await readFiles([file])).filter(({ name, text }) => RELEVANT.test(text) || name.endsWith("flow.xml")));
    }
  }
  return sources.sort((a, b) => (a.name < b.name ? -1 : 1));
}
