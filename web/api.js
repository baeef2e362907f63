// Calls of the server's API, for the selection that the URL holds.
import { stateOf } from "./state.js";

/** @typedef {Record<string, string>} Parameters */

export const DEFAULT_RANGE = "15m";

/** @returns {Parameters} */
export function seriesParameters() {
  return { service: stateOf("service"), event: stateOf("event"), select: stateOf("select") };
}

/** @returns {Parameters} */
export function rangeParameters() {
  const [from, to, last] = [stateOf("from"), stateOf("to"), stateOf("last") || DEFAULT_RANGE];
  return from || to ? { from, to } : { last: last === "all" ? "" : last };
}

/** @param {string} route @param {Parameters} parameters */
export function apiUrl(route, parameters) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  // A URL that still holds the token cannot be fetched. The browser sends that by itself.
  return `${location.origin}${location.pathname.replace(/[^/]*$/, "")}api/v1/${route}?${query}`;
}

/** @param {string} route @param {Parameters} parameters @param {AbortSignal} signal @returns {Promise<any>} */
export async function callApi(route, parameters, signal) {
  const response = await fetch(apiUrl(route, parameters), { signal }).catch((error) => {
    throw signal.aborted ? error : new Error("The server does not answer. Is `stackwell run` still running?");
  });
  const body = await response.json().catch(() => ({ error: `The server answered with status ${response.status}.` }));
  if (!response.ok || body.error) throw new Error(body.error);
  return body;
}
