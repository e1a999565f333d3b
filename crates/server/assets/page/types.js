// The shapes of the API's JSON, which /v1/openapi.json describes.

/** @typedef {string | {base64: string}} Content */
/** @typedef {{name: string, title: string, source: ?string, extensions: string[]}} Language */
/** @typedef {{languages: Language[], limits: Record<string, string>}} Info */
/** @typedef {{name?: string, stdin?: Content, expected: Content}} Case */
/** @typedef {{language: string, files?: Record<string, Content>, tests?: Record<string, Content>,
 *   cases?: Case[], entry?: string, main?: string, args?: string[], stdin?: Content,
 *   limits?: Record<string, string | number | undefined>, only_reachable?: boolean, timeline?: boolean}} Body */
/** @typedef {{kind: string, body: Body}} JobRequest */

/** @typedef {{kind: string, limit?: string}} Remedy */
/** @typedef {{action: string, target: string, count: number, rule: ?string}} Denial */
/** @typedef {{status: string, exit_code: ?number, signal: ?number, wall_ms: number, cpu_ms: number,
 *   compile_ms: ?number, peak_memory_bytes: number, warm: boolean, denials: Denial[],
 *   message: ?string, remedy?: ?Remedy, notes: string[]}} Report */
/** @typedef {{ms: number, events: string[], refused_by: ?string}} Moment */
/** @typedef {{name: string, title: ?string, status: string, message: ?string, trace: ?string, output: string,
 *   wall_ms: number, cpu_ms?: number, peak_memory_bytes?: number, denials: Denial[]}} Test */
/** @typedef {{input: string, findings: {severity: string, file: string, message: string}[]}} Check */
/** @typedef {{id: string, name: string, kind: string, language: string, state: string,
 *   created_at: string}} Heading */
/** @typedef {Heading & {status: ?string}} Summary */
/** @typedef {Heading & {report: Report, compiler_output: ?string, stdout_base64?: string, stderr_base64?: string,
 *   files: Record<string, Content>, timeline?: Moment[], tests?: {tests: Test[], notes: string[]},
 *   check?: Check[]}} FinishedJob */

export {};
