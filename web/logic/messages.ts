// web/logic/messages.ts: rewords the daemon's errors and warnings, which are written for the command line, for a person
// who has only the controls of the page.
import { formatCount, formatRange } from "./format";
import type { Gap, Range } from "./replies";

const CONTROL_NAMES = new Map([
  ["select", "the filter"],
  ["base-select", "the baseline's filter"],
  ["group-by", "the breakdown"],
  ["event", "the event"],
  ["focus", "the focus"],
  ["ignore", "the ignored functions"],
  ["hide", "the hidden functions"],
]);
const FLAG = /(?<=^|[\s`])--([a-z][a-z-]*)/g;
const NAMES_COMMAND = /(^|\s)(--[a-z]|`[a-z]+ )/;
// The samples of these gaps were all counted. Only some of their frames lack a name.
const HARMLESS_GAP = /^(undefined_reference|symbol_.*|not_forwarded)$/;

/** Makes a sentence of a message. A flag becomes the name of its control, and advice to use one is left out. */
export function plainWords(message: string): string {
  const [first, ...more] = message.replace(" or --threads", "").split("; ");
  const text = [
    first.replace(FLAG, (_, flag) => CONTROL_NAMES.get(flag) ?? flag),
    ...more.filter((clause) => !NAMES_COMMAND.test(clause)),
  ].join("; ");
  return text.charAt(0).toUpperCase() + text.slice(1).replace(/\.?$/, ".");
}

/** The daemon joins its warnings into one note. This splits them again. */
export function splitNote(note: string | null): string[] {
  return note?.split(". Also, ") ?? [];
}

/** Returns the warnings of a reply's note. The one about pruning is left out, as the graph shows that by itself. */
export function warningsOf(note: string | null): string[] {
  return splitNote(note)
    .filter((text) => !text.startsWith("the tree is pruned"))
    .map(plainWords);
}

export function losesData(gap: Gap): boolean {
  return !HARMLESS_GAP.test(gap.reason);
}

export function gapRange(gap: Gap): Range {
  return { from: gap.start_time, to: gap.end_time };
}

export function gapsIn(gaps: Gap[], { from, to }: Range): Gap[] {
  return gaps.filter((gap) => gap.end_time > from && gap.start_time <= to);
}

export function describeGap(gap: Gap): string {
  const place = [gap.service || "all services", gap.instance].filter(Boolean).join(" ");
  return `${gap.reason === "restart" ? "Restart of" : "Gap in"} ${place}, ${formatRange(gapRange(gap))}: ${gap.detail}`;
}

export function summarizeGaps(gaps: Gap[]): string {
  const reasons = new Set(gaps.map(({ reason }) => reason.replaceAll("_", " ")));
  return `Data is missing: this range has ${formatCount(gaps.length, "gap")} (${[...reasons].join(", ")}).`;
}
