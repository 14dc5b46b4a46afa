// Calls the collector in the Connect protocol. Integers are BigInts throughout, because a time in
// nanoseconds or an id does not fit in a Number.

/** @typedef {bigint | number | string | null} Value */
/** @typedef {Record<string, any>} Row */
/** @typedef {{name: string, meaning?: string}} Column */

const TOKEN = "telemark-token";
const ENVELOPE_BYTES = 5;
const END_FLAG = 2;

export class CallError extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

export const hasToken = () => localStorage.getItem(TOKEN) !== null;

/** @param {string | null} token */
export function setToken(token) {
  if (token === null) localStorage.removeItem(TOKEN);
  else localStorage.setItem(TOKEN, token);
}

/** Fetch fails with a TypeError when the network does.
 * @param {unknown} error */
const explained = (error) =>
  error instanceof TypeError
    ? new CallError("unavailable", "the collector does not answer; check that it is running")
    : error;

/** @param {string} path @param {Record<string, string>} headers @param {BodyInit} body @param {AbortSignal} [signal] */
export async function post(path, headers, body, signal) {
  if (hasToken()) headers.Authorization = `Bearer ${localStorage.getItem(TOKEN)}`;
  const response = await fetch(path, { method: "POST", headers, body, signal }).catch((error) => {
    throw explained(error);
  });
  if (response.ok) return response;
  const told = await response.json().catch(() => ({}));
  throw new CallError(told.code ?? "unavailable", told.message ?? `the answer was HTTP ${response.status}`);
}

/** @param {object} message */
function envelope(message) {
  const text = new TextEncoder().encode(JSON.stringify(message));
  const bytes = new Uint8Array(ENVELOPE_BYTES + text.length);
  new DataView(bytes.buffer).setUint32(1, text.length);
  bytes.set(text, ENVELOPE_BYTES);
  return bytes;
}

/** Leaving the loop early cancels the call.
 * @param {string} method @param {object} request @param {AbortSignal} [signal]
 * @returns {AsyncGenerator<any>} */
export async function* stream(method, request, signal) {
  const response = await post(
    method,
    { "Content-Type": "application/connect+json" },
    envelope(request),
    signal,
  );
  const reader = /** @type {ReadableStream<Uint8Array>} */ (response.body).getReader();
  let held = new Uint8Array();
  let end = null;
  try {
    for (let part = await reader.read(); !part.done; part = await reader.read()) {
      const joined = new Uint8Array(held.length + part.value.length);
      joined.set(held);
      joined.set(part.value, held.length);
      for (held = joined; held.length >= ENVELOPE_BYTES; ) {
        const size = ENVELOPE_BYTES + new DataView(held.buffer, held.byteOffset).getUint32(1);
        if (held.length < size) break;
        const message = JSON.parse(new TextDecoder().decode(held.subarray(ENVELOPE_BYTES, size)));
        if (held[0] & END_FLAG) end = message;
        else yield message;
        held = held.subarray(size);
      }
    }
  } catch (error) {
    throw explained(error);
  } finally {
    reader.cancel().catch(() => {});
  }
  if (end === null) throw new CallError("unavailable", "the answer was cut short");
  if (end.error) throw new CallError(end.error.code, end.error.message);
}

/** @param {string} base64 */
export const bytesOf = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

/** @param {Value | boolean | undefined} value */
function toWire(value) {
  if (value === null || value === undefined) return {};
  if (typeof value === "string") return { text: value };
  return typeof value === "number" && !Number.isSafeInteger(value)
    ? { real: Number.isFinite(value) ? value : String(value) }
    : { integer: String(BigInt(value)) };
}

/** @param {Record<string, any>} value @returns {Value} */
function fromWire(value) {
  if ("integer" in value) return BigInt(value.integer);
  if ("real" in value) return Number(value.real);
  if ("rawText" in value) return new TextDecoder().decode(bytesOf(value.rawText));
  if ("blob" in value) {
    return `x'${Array.from(bytesOf(value.blob), (byte) => byte.toString(16).padStart(2, "0")).join("")}'`;
  }
  return value.text ?? null;
}

/** @typedef {{columns: Column[], rows: Value[][], units: Map<string, string>, warnings: string[], isCut: boolean}} Result */
/** @typedef {(Value | boolean | undefined)[]} Parameters */

/** @param {string} sql @param {Parameters} parameters @param {AbortSignal} [signal] @param {number} [most] rows
 * @returns {Promise<Result>} */
export async function run(sql, parameters, signal, most = Infinity) {
  /** @type {Result} */
  const result = { columns: [], rows: [], units: new Map(), warnings: [], isCut: false };
  for await (const part of stream(
    "telemark.v1.Query/Sql",
    { sql, parameters: parameters.map(toWire) },
    signal,
  )) {
    result.columns.push(...(part.columns ?? []));
    result.warnings.push(...(part.warnings ?? []));
    for (const { name, unit } of part.units ?? []) result.units.set(name, unit ?? "");
    for (const row of part.rows ?? []) {
      if (result.rows.length === most) return { ...result, isCut: true };
      result.rows.push(row.values.map(fromWire));
    }
  }
  signal?.throwIfAborted();
  return result;
}

/** The rows, each by its columns' names.
 * @param {string} sql @param {Parameters} parameters @param {AbortSignal} [signal]
 * @returns {Promise<Row[]>} */
export async function query(sql, parameters, signal) {
  const { columns, rows } = await run(sql, parameters, signal);
  return rows.map((values) => Object.fromEntries(columns.map(({ name }, i) => [name, values[i]])));
}
