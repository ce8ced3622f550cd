import { ThrongError } from "./error.js";

/**
 * Returns a node's URL without a slash at the end.
 * @param {string} address HOST:PORT or a URL.
 */
export function baseURL(address) {
  return (address.includes("://") ? address : `http://${address}`).replace(/\/+$/, "");
}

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
 * Calls a method of a node's API, with request and response in protobuf's JSON form.
 * @param {string} address HOST:PORT or a URL.
 * @param {string} method One of WorldService, such as "Admit", or a full name such as "throng.v1.WorldService/Admit".
 * @param {object} [request]
 * @param {{token?: string, signal?: AbortSignal}} [options]
 * @returns {Promise<any>}
 */
export async function call(address, method, request = {}, { token, signal } = {}) {
  const url = `${baseURL(address)}/${method.includes("/") ? method : `throng.v1.WorldService/${method}`}`;
  const headers = { "Content-Type": "application/json", ...(token ? { Authorization: `Bearer ${token}` } : {}) };
  const body = toJSON(request);
  let response;
  try {
    response = await fetch(url, { method: "POST", headers, body, signal });
  } catch (error) {
    throw signal?.aborted ? error : new ThrongError({ code: "unavailable", message: `cannot reach ${address}` });
  }
  if (response.ok) return response.json();
  throw new ThrongError(await response.json().catch(() => ({ message: `${url} answered ${response.status}` })));
}
