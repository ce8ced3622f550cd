import { ThrongError } from "./error.js";

/**
 * Returns a node's URL without a slash at the end.
 * @param {string} address HOST:PORT or a URL.
 */
export function baseURL(address) {
  return (address.includes("://") ? address : `http://${address}`).replace(/\/+$/, "");
}

/** The most bytes that a node reads as one message on a WebSocket. */
const MAX_MESSAGE = 256 << 10;

// All in milliseconds.
const PATIENCE = 5000;
const ATTEMPT_TIME = 10_000;
export const MIN_BACKOFF = 50;
export const MAX_BACKOFF = 2000;

/** The methods that are safe to repeat as they are, and those that an idempotency key makes so. */
const HARMLESS = /\/(Describe|Density|Kick|ReadOutbox|AckOutbox|QueryEntities|Get\w+)$/;
const KEYED = /\/(Admit|Submit|Apply)$/;

/** @type {(message: string) => ThrongError} */
export const unavailable = (message) => new ThrongError({ code: "unavailable", message });

/** @type {(message: string) => ThrongError} */
const invalid = (message) => new ThrongError({ code: "invalid_argument", message });

/** @param {number} backoff The jitter keeps a dead node's clients from all arriving at once. */
export const jittered = (backoff) => (backoff * (1 + Math.random())) / 2;

/**
 * JSON.stringify, but it refuses NaN and the infinities, which would silently become null.
 * @param {unknown} value
 */
export function toJSON(value) {
  return JSON.stringify(value, (key, v) => {
    if (typeof v === "number" && !Number.isFinite(v)) throw new RangeError(`${key} is ${v}`);
    return typeof v === "bigint" ? String(v) : v;
  });
}

/**
 * Returns the refusal of a message that a node could not read, if it is one.
 * @param {string} message JSON.
 */
export function unreadable(message) {
  // A character takes at most three bytes for each of its code units.
  const bytes = 3 * message.length > MAX_MESSAGE ? new TextEncoder().encode(message).length : 0;
  if (bytes > MAX_MESSAGE) return invalid(`a message has at most ${MAX_MESSAGE} bytes, not ${bytes}`);
  /** @type {ThrongError | undefined} */
  let refusal;
  // JSON.stringify escapes a surrogate only if it stands alone.
  if (message.includes("\\ud")) {
    JSON.parse(message, (key, v) => {
      if (typeof v === "string" && /\p{Surrogate}/u.test(v)) refusal ??= invalid(`${key}: the text has half of a character, as when it is cut inside an emoji`);
      return v;
    });
  }
  return refusal;
}

/** @type {WeakMap<string[], number>} For each list, the place of the address that last answered. */
const answered = new WeakMap();

/**
 * Calls a method of a node's API, with request and response in protobuf's JSON form.
 *
 * While a node or a proxy is unavailable, the call is tried at one address after another. Admit and Submit get an
 * idempotency key if they have none, so each still acts once. Steer, and commands such as Step, are never repeated.
 * @param {string | string[]} address HOST:PORT or a URL, or a list of nodes of one cluster.
 * @param {string} method One of WorldService, such as "Admit", or a full name such as "throng.v1.WorldService/Admit".
 * @param {object} [request]
 * @param {{token?: string, signal?: AbortSignal, patience?: number}} [options] Patience is how long to go on after the first failure, in milliseconds. Each address is tried even with 0.
 * @returns {Promise<any>}
 */
export async function call(address, method, request = {}, { token, signal, patience = PATIENCE } = {}) {
  const addresses = Array.isArray(address) ? address : [address];
  if (addresses.length === 0) throw new TypeError("no address to connect to");
  const path = method.includes("/") ? method : `throng.v1.WorldService/${method}`;
  const { idempotency_key: snakeKey, ...fields } = /** @type {Record<string, any>} */ (request);
  const body = toJSON(KEYED.test(path) ? { ...fields, idempotencyKey: fields.idempotencyKey || snakeKey || randomKey() } : request);
  const headers = { "Content-Type": "application/json", ...(token ? { Authorization: `Bearer ${token}` } : {}) };
  const repeatable = KEYED.test(path) || HARMLESS.test(path);
  // A silent node is given up only if there is another to ask.
  const time = repeatable && addresses.length > 1 ? ATTEMPT_TIME + Number(fields.waitMs ?? fields.wait_ms ?? 0) : undefined;

  const first = answered.get(addresses) ?? 0;
  let deadline = Infinity;
  for (let tries = 1, backoff = MIN_BACKOFF; ; tries++) {
    const place = (first + tries - 1) % addresses.length;
    try {
      const reply = await post(addresses[place], path, { headers, body }, signal, time);
      answered.set(addresses, place);
      return reply;
    } catch (error) {
      if (!repeatable || !(error instanceof ThrongError) || error.code !== "unavailable") throw error;
      deadline = Math.min(deadline, performance.now() + patience);
      if (tries >= addresses.length && performance.now() >= deadline) throw error;
    }
    if (tries % addresses.length !== 0) continue;
    await new Promise((resolve) => setTimeout(resolve, jittered(backoff)));
    backoff = Math.min(2 * backoff, MAX_BACKOFF);
  }
}

const randomKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** @type {(address: string, path: string, init: RequestInit, signal?: AbortSignal, time?: number) => Promise<any>} */
async function post(address, path, init, signal, time) {
  const url = `${baseURL(address)}/${path}`;
  const limit = time === undefined ? signal : AbortSignal.any([AbortSignal.timeout(time), ...(signal ? [signal] : [])]);
  let response, text;
  try {
    response = await fetch(url, { ...init, method: "POST", signal: limit });
    text = await response.text();
  } catch (error) {
    throw signal?.aborted ? error : unavailable(`cannot reach ${address}`);
  }
  if (response.ok) return JSON.parse(text);
  throw refusalIn(text) ?? new ThrongError({ code: [429, 502, 503, 504].includes(response.status) ? "unavailable" : "unknown", message: `${url} answered ${response.status}` });
}

/** @param {string} text The body of a failure. That of a proxy may be anything. */
function refusalIn(text) {
  try {
    const refusal = JSON.parse(text);
    return /^[a-z_]+$/.test(refusal.code ?? "") ? new ThrongError(refusal) : undefined;
  } catch {
    return undefined;
  }
}
