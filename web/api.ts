// web/api.ts: calls the daemon's JSON API, and turns every failure into an Error whose message can be shown as it is.
import { formatZoneOffset } from "./logic/format";
import { plainWords } from "./logic/messages";
import type { Range } from "./logic/replies";
import { timeText } from "./logic/times";

/** An empty parameter is left out. */
export type Parameters = Record<string, string>;

/** The daemon did not answer at all. The page says so once, at its top. */
export class OfflineError extends Error {}

/** The daemon wants another token. The browser asks the user for it at each request, so the polls stop. */
export class SignInError extends Error {}

// A browser opens six connections to a host. The rest stay free for the polls that tell whether the daemon is there.
const MAX_QUERIES = 3;

/** The address of the page, without the token that the address bar may have in it. */
export function pageUrl(): string {
  return location.origin + location.pathname;
}

/** The URL is relative to the page, so that a reverse proxy can serve both under a sub-path. */
export function apiUrl(route: string, parameters: Parameters): string {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  return new URL(`api/v1/${route}?${query}`, pageUrl()).href;
}

/** Returns the parameters for a report on this range, in the page's time zone and with samples as time. */
export function rangeParameters({ from, to }: Range): Parameters {
  return { from: timeText(from), to: timeText(to), zone: formatZoneOffset(to), prefer_time: "true" };
}

/** Returns the decoded reply of a route, without waiting for other calls. */
export async function fetchJson<Reply>(route: string, parameters: Parameters, signal: AbortSignal): Promise<Reply> {
  const response = await fetch(apiUrl(route, parameters), { signal }).catch(() => null);
  const body = await response?.json().catch(() => null);
  if (response?.ok && body) return body;
  if (response?.status === 401)
    throw new SignInError("The daemon does not accept your sign-in. Try again, and give its token as the password.");
  if (response?.status === 504)
    throw new Error("The daemon did not finish this query in time. It may be busy with others.");
  if (body?.error) throw new Error(plainWords(String(body.error)));
  // A reverse proxy answers for a daemon that has gone with a status from 500 up, and a page of its own.
  if (!response || response.ok || response.status >= 500) throw new OfflineError("The daemon does not answer.");
  throw new Error(`The request was refused with status ${response.status}.`);
}

const waiting: (() => void)[] = [];
let running = 0;
let busySince = 0;
let idleSince = 0;

/** Like fetchJson(), but the calls take turns in the order in which they were made. */
export async function query<Reply>(route: string, parameters: Parameters, signal: AbortSignal): Promise<Reply> {
  if (!running) busySince = performance.now();
  if (running < MAX_QUERIES) running++;
  else await new Promise<void>((resolve) => waiting.push(resolve));
  try {
    return await fetchJson(route, parameters, signal);
  } finally {
    // The turn passes straight to the next call, if one is waiting.
    if (waiting.length) waiting.shift()?.();
    else running--;
    idleSince = performance.now();
  }
}

/** Returns for how long no query has been under way, and how long the queries before that took together. */
export function queryActivity(): { idleMs: number; busyMs: number } {
  return { idleMs: running ? 0 : performance.now() - idleSince, busyMs: Math.max(0, idleSince - busySince) };
}
