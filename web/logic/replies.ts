// web/logic/replies.ts: the members of the API's replies that the web UI reads. docs/api.md describes them all.

/** A range of time in Unix seconds. Data is in it if it ends after `from` and no later than `to`. */
export interface Range {
  from: number;
  to: number;
}

export interface Series extends Range {
  service: string;
  instance: string;
  event: string;
  labels: Record<string, string>;
}

export interface Gap {
  start_time: number;
  end_time: number;
  service: string;
  instance: string;
  event: string | null;
  reason: string;
  count: number;
  detail: string;
}

export interface Target {
  service: string;
  instance: string;
  source: string;
  state: string;
  last_success: number | null;
  last_error: string | null;
}

export interface TargetsReply {
  collecting: boolean;
  storage_failure: string | null;
  targets: Target[];
  gaps: Gap[];
}

export interface UncollectedProcess {
  pid: number;
  service: string;
  detail: string;
}

export interface DaemonReply {
  pid: number;
  now: number;
  config: string | null;
  read_only: boolean;
  discovers: boolean;
  takes_pushes: boolean;
  uncollected: UncollectedProcess[];
}

export interface Scope extends Range {
  event: string;
  unit: string;
  observed_seconds: number;
  note: string | null;
  remarks: string[];
  process_cpu_ns: number | null;
}

export interface Point extends Range {
  value: number | null;
  rate: number | null;
  observed_seconds: number;
}

export interface Pause extends Range {
  length_ns: number;
}

export interface Group {
  name: string;
  values: Record<string, string>;
  total: number;
  points: Point[];
}

export interface TimelineReply extends Scope {
  total: number;
  rate_unit: string | null;
  points: Point[];
  by_group: Group[];
  pauses: Pause[];
  gaps: Gap[];
}

export interface Func {
  name: string;
  short: string;
  color: number;
  id: string;
}

export interface FunctionRow {
  name: string;
  self: number;
  cum: number;
}

export interface TreeReply extends Scope {
  total: number;
  title: string;
  headline: string;
  pruned: boolean;
  inverted: boolean;
  max_error: number;
  filters: Record<string, string>;
  gaps: Gap[];
  /** Each node has three numbers: its depth, its index into `functions`, and its self value. */
  nodes: number[];
  functions: Func[];
  table?: FunctionRow[];
}

export interface LineRow extends FunctionRow {
  file: string;
  line: number;
}

export interface Change {
  base: number;
  now: number;
  p_value: number | null;
  significant: boolean;
}

export interface DiffRow {
  name: string;
  self: Change;
  cum: Change;
}

export interface DiffSide extends Scope {
  windows: number;
}

export interface DiffReply {
  unit: string;
  total: Change;
  everything: { factor: number; significant: boolean; summary: string | null };
  findings: { function: string; summary: string }[];
  rows: DiffRow[];
  base: DiffSide;
  now: DiffSide;
}

/** `event` is the name of an event or a metric, and is null for a restart or a gap. */
export interface Finding extends Range {
  kind: string;
  service: string;
  instance: string | null;
  event: string | null;
  function: string | null;
  summary: string;
  command: string;
  attributes: Record<string, string>;
  /** This is the index of the finding that it is probably an effect of. */
  related_to: number | null;
}

export interface ExplainReply extends Range {
  base: Range;
  services: number;
  /** This is null unless there are no findings. */
  summary: string | null;
  findings: Finding[];
  omitted: number;
  not_seen: string[];
}
