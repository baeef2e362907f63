// web/page.ts: what every view is given, and the way in which a view asks for a report on the page's selection.
import { type Parameters, query, rangeParameters } from "./api";
import { keyWith, type Loaded, type LoadKey, useLoad } from "./loading";
import type { DaemonReply, Range, Series, TargetsReply } from "./logic/replies";
import { pick, STACK_FILTER_KEYS, type State } from "./state";

export interface Page {
  state: State;
  /** All reports use these fixed times, even for a relative range, so that they show one total. */
  range: Range;
  /** The range was worked out at this time, by the daemon's clock. */
  moment: number;
  /** Its subject is the range as the URL has it, and its version follows the fixed times. */
  key: LoadKey;
  catalog: Series[];
  daemon: DaemonReply;
  targets: TargetsReply;
  isOnline: boolean;
  now: () => number;
  refresh: () => void;
}

/** Returns the parameters that choose the samples and their frames, apart from the range. */
export function selectionOf(state: State): Parameters {
  return pick(state, ["service", "event", "select", ...STACK_FILTER_KEYS]);
}

/** Loads a report on a range, by default the page's. With null parameters, it loads nothing. */
export function useReport<Reply>(
  page: Page,
  route: string,
  parameters: Parameters | null,
  range = page.range,
): Loaded<Reply> {
  const { subject, version } = keyWith(page.key, route, parameters);
  return useLoad(
    { subject, version: `${version} ${range.from} ${range.to}` },
    parameters && ((signal) => query<Reply>(route, { ...parameters, ...rangeParameters(range) }, signal)),
  );
}
