// web/state.ts: keeps the state of the web UI in the fragment of its URL, so that a link shows a colleague the same
// view and the Back button works. The fragment is a query string. Released links must keep working, so a key is never
// renamed.
import { useLayoutEffect, useMemo, useState } from "preact/hooks";

export const TIME_KEYS = ["from", "to", "last", "base_from", "base_to", "base_shift"] as const;
/** The API has a parameter of the same name for each of these. */
export const STACK_FILTER_KEYS = ["focus", "ignore", "hide", "skip_idle", "skip_runtime"] as const;
const KEYS = [
  ...(["view", "service", "event", "select", "group_by", "base_service", "base_select", "by"] as const),
  ...STACK_FILTER_KEYS,
  ...TIME_KEYS,
  ...(["graph", "unfolded", "function", "search", "sort", "diff_sort", "zoom", "path"] as const),
];

/** A key that the URL does not have is empty. */
export type State = Record<(typeof KEYS)[number], string>;
export type Changes = Partial<State>;

/** The zoom is in `path`. Released links have it in `zoom`, as an address, which cannot be sent to the daemon. */
export const NO_ZOOM = { zoom: "", path: "" };
export const NO_BASE_RANGE = { base_from: "", base_to: "", base_shift: "" };
export const NO_BASE = { ...NO_BASE_RANGE, base_service: "", base_select: "" };
export const ALL_TIME = { last: "all", from: "", to: "" };

export function pick<Key extends keyof State>(state: State, keys: readonly Key[]): Pick<State, Key> {
  return Object.fromEntries(keys.map((key) => [key, state[key]])) as Pick<State, Key>;
}

function parseState(fragment: string): State {
  const given = new URLSearchParams(fragment.slice(1));
  return Object.fromEntries(KEYS.map((key) => [key, given.get(key) ?? ""])) as State;
}

export function linkTo(state: Changes): string {
  return `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
}

/** Changes the URL. With `isUndoable`, the change gets an entry in the browser's history, so that Back undoes it. */
export function changeState(changes: Changes, isUndoable = true): void {
  const link = linkTo({ ...parseState(location.hash), ...changes });
  if (isUndoable && link !== location.hash) history.pushState(null, "", link);
  else history.replaceState(null, "", link);
  dispatchEvent(new Event("hashchange"));
}

export function useUrlState(): State {
  const [fragment, setFragment] = useState(location.hash);
  useLayoutEffect(() => {
    const follow = () => setFragment(location.hash);
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return useMemo(() => parseState(fragment), [fragment]);
}
