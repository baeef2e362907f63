// web/logic/catalog.ts: answers questions about what data exists, from the list of all series.
import { formatSelector, parseSelector } from "./filters";
import type { Range, Series } from "./replies";

// When the URL names no event, the first of these that the service has is shown.
const USUAL_EVENTS = ["cpu", "wall", "heap", "alloc", "lock"];
const WAITING_EVENTS = ["wall", "lock", "block", "park", "io", "sleep", "wait", "pinned", "goroutine"];
// Instances whose data begins within this many seconds of the service's first data were there from the start.
const START_SECONDS = 60;

export function distinct(values: string[]): string[] {
  return [...new Set(values)].sort();
}

/** Whether the stacks of an event, or of any in a list, are those of threads that wait. */
export function showsWaiting(event: string): boolean {
  return event.split(",").some((name) => WAITING_EVENTS.includes(name));
}

/** An empty service or event stands for all. The event may be a list. */
export function seriesOf(catalog: Series[], service: string, event = ""): Series[] {
  const events = event.split(",");
  return catalog.filter(
    (series) => (!service || series.service === service) && (!event || events.includes(series.event)),
  );
}

export function touching(catalog: Series[], { from, to }: Range): Series[] {
  return catalog.filter((series) => series.to > from && series.from <= to);
}

export function usualEvent(catalog: Series[]): string {
  const events = distinct(catalog.map(({ event }) => event));
  return USUAL_EVENTS.find((event) => events.includes(event)) ?? events[0] ?? "cpu";
}

/** Returns the values of each key that has one value for a whole series. */
export function seriesKeys(catalog: Series[]): Map<string, Set<string>> {
  const keys = new Map<string, Set<string>>();
  for (const { service, instance, labels } of catalog) {
    for (const [key, value] of Object.entries({ ...labels, service, instance }))
      if (value) keys.set(key, (keys.get(key) ?? new Set<string>()).add(value));
  }
  return keys;
}

/** Returns the part of a selector that chooses processes, without the conditions on threads and attributes. */
export function processSelector(selector: string, catalog: Series[]): string {
  const keys = seriesKeys(catalog);
  return formatSelector((parseSelector(selector) ?? []).filter(({ key }) => keys.has(key)));
}

/** Lists the instances that joined their service in the range. A JVM that restarts becomes such a new instance. */
export function newInstances(catalog: Series[], range: Range): Series[] {
  const serviceStarts = new Map<string, number>();
  const firsts = new Map<string, Series>();
  for (const series of [...catalog].sort((a, b) => a.from - b.from)) {
    const key = JSON.stringify([series.service, series.instance]);
    if (!serviceStarts.has(series.service)) serviceStarts.set(series.service, series.from);
    if (!firsts.has(key)) firsts.set(key, series);
  }
  return [...firsts.values()].filter(
    ({ service, from }) =>
      from > Math.max(range.from, (serviceStarts.get(service) ?? 0) + START_SECONDS) && from <= range.to,
  );
}
