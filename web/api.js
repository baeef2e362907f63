// web/api.js: calls the server's JSON API. It turns the state in the URL (see state.js) into query parameters, and
// turns every failure into an Error whose message can be shown to the user.
import { stateOf } from "./state.js";

/** @typedef {Record<string, string>} Parameters */

export const DEFAULT_RANGE = "15m";

/**
 * Returns the parameters that choose the series: the service, the event and the label selector.
 * @returns {Parameters}
 */
export function seriesParameters() {
  return { service: stateOf("service"), event: stateOf("event"), select: stateOf("select") };
}

/**
 * Returns the parameters that choose the time range. Explicit ends take precedence over `last`.
 * @returns {Parameters}
 */
export function rangeParameters() {
  const [from, to, last] = [stateOf("from"), stateOf("to"), stateOf("last") || DEFAULT_RANGE];
  return from || to ? { from, to } : { last: last === "all" ? "" : last };
}

/**
 * Returns the URL of a route, without the parameters that are empty.
 * @param {string} route
 * @param {Parameters} parameters
 */
export function apiUrl(route, parameters) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  // A relative URL would inherit a token from the address bar, and fetch() refuses a URL with credentials in it.
  // The browser still sends the token by itself.
  return `${location.origin}${location.pathname.replace(/[^/]*$/, "")}api/v1/${route}?${query}`;
}

/**
 * Returns the decoded reply of a route. Throws if the request fails or the server reports an error.
 * @param {string} route
 * @param {Parameters} parameters
 * @param {AbortSignal} signal
 * @returns {Promise<any>}
 */
export async function callApi(route, parameters, signal) {
  const response = await fetch(apiUrl(route, parameters), { signal }).catch((error) => {
    throw signal.aborted ? error : new Error("The server does not answer. Is `stackwell run` still running?");
  });
  const body = await response.json().catch(() => ({ error: `The server answered with status ${response.status}.` }));
  if (!response.ok || body.error) throw new Error(body.error);
  return body;
}
