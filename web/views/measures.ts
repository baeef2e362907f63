// web/views/measures.ts: the measures of a whole process, such as its CPU and its heap. A JVM reports these about
// itself as metrics. For other runtimes, the totals of a profile's event stand in.
import { type Parameters, query } from "../api";
import { hasData, type Levels, levelsOf } from "../logic/chart_scales";
import type { Series, TimelineReply } from "../logic/replies";

interface Source {
  title: string;
  metric?: string;
  event?: string;
  /** The rate is shown in this unit, and not in its own. */
  unit?: string;
}

/** A measure is a list of sources, of which the first that has data is used. */
export type Measure = Source[];
export type Reading = Levels & Source;

export const CPU: Measure = [
  { title: "Process CPU", metric: "process_cpu" },
  { title: "Profiled CPU", event: "cpu" },
];
export const HEAP: Measure = [
  { title: "Heap after GC", metric: "heap_after_gc" },
  { title: "Heap in use", event: "heap" },
];
export const RESIDENT: Measure = [{ title: "Resident", metric: "resident_memory" }];
export const GC_PAUSES: Measure = [{ title: "GC pauses", metric: "gc_pause", unit: "share" }];
export const THROTTLING: Measure = [{ title: "Throttled", metric: "cpu_throttled" }];

/**
 * `parameters` choose the processes, the range and the step, and `series` are theirs. Returns null if no source has
 * data.
 */
export async function loadMeasure(
  measure: Measure,
  parameters: Parameters,
  series: Series[],
  signal: AbortSignal,
): Promise<Reading | null> {
  for (const source of measure) {
    const { metric = "", event = "" } = source;
    if (event && !series.some((each) => each.event === event)) continue;
    const reply = await query<TimelineReply>("timeline", { ...parameters, metric, event }, signal);
    const levels = levelsOf(reply, reply.points);
    if (hasData(levels)) return { ...levels, ...source };
  }
  return null;
}
