// web/views/targets.tsx: the Targets view, which shows how collection is going: each target with its state and last
// error, the processes that were found and cannot be collected, and the latest gaps.
import { Empty } from "../components/notices";
import { type Column, Table } from "../components/table";
import { formatRange, formatTime } from "../logic/format";
import { gapRange } from "../logic/messages";
import type { Gap, Target, UncollectedProcess } from "../logic/replies";
import type { Page } from "../page";
import { NoTargets } from "./first_steps";

// The states are listed with the worst first.
const STATES = ["down", "degraded", "waiting", "starting", "up"];

const PROCESS_COLUMNS: Column<UncollectedProcess>[] = [
  { title: "Service", kind: "name", show: ({ service }) => service },
  { title: "Pid", kind: "short", show: ({ pid }) => pid },
  { title: "Why", show: ({ detail }) => detail },
];

const GAP_COLUMNS: Column<Gap>[] = [
  { title: "Service", kind: "name", show: ({ service }) => service || "all services" },
  { title: "Instance", show: ({ instance }) => instance },
  { title: "When", kind: "short", show: (gap) => formatRange(gapRange(gap)) },
  { title: "Event", kind: "short", show: ({ event }) => event ?? "all" },
  { title: "Reason", kind: "short", show: ({ reason }) => reason },
  { title: "Count", kind: "number", show: ({ count }) => count },
  { title: "Detail", show: ({ detail }) => detail },
];

export function isFailing({ state }: Target): boolean {
  return state !== "up" && state !== "starting";
}

/** A stored state is true only while a daemon collects, and this page can see that it does. */
export function knowsStates({ isOnline, targets }: Page): boolean {
  return isOnline && targets.collecting;
}

export function TargetState({ page, state, text = state }: { page: Page; state: string; text?: string }) {
  if (knowsStates(page)) return <span class={`state ${STATES.includes(state) ? state : "muted"}`}>{text}</span>;
  return <span class="state muted">{page.isOnline ? "not collected" : "unknown"}</span>;
}

export function TargetTable({ page, targets }: { page: Page; targets: Target[] }) {
  const columns: Column<Target>[] = [
    { title: "Service", kind: "name", show: ({ service }) => service },
    {
      title: "State",
      kind: "short",
      sortBy: ({ state }) => -STATES.indexOf(state),
      show: ({ state }) => <TargetState page={page} state={state} />,
    },
    { title: "Instance", show: ({ instance }) => instance },
    { title: "Source", show: ({ source }) => source },
    {
      title: "Last success",
      kind: "short",
      show: ({ last_success }) => (last_success ? formatTime(last_success) : "never"),
    },
    { title: "Last error", show: ({ last_error }) => last_error },
  ];
  const keyOf = ({ service, instance, source }: Target) => JSON.stringify([service, instance, source]);
  return <Table id="targets" columns={columns} rows={targets} keyOf={keyOf} order="State" hasCards />;
}

export function UncollectedProcesses({ page }: { page: Page }) {
  const rows = page.daemon.uncollected;
  if (!rows.length) return null;
  return (
    <section>
      <h2>Processes that are not collected</h2>
      <Table id="uncollected" columns={PROCESS_COLUMNS} rows={rows} keyOf={({ pid }) => String(pid)} hasCards />
    </section>
  );
}

export function Targets({ page }: { page: Page }) {
  const { targets, gaps, collecting } = page.targets;
  return (
    <>
      <section>
        <h2>Targets</h2>
        {targets.length > 0 && !collecting && (
          <p class="notice">No daemon collects into this database. These are the targets of the last one that did.</p>
        )}
        {targets.length ? <TargetTable page={page} targets={targets} /> : <NoTargets page={page} />}
      </section>
      <UncollectedProcesses page={page} />
      <section>
        <h2>Latest gaps</h2>
        {gaps.length ? (
          <Table id="gaps" columns={GAP_COLUMNS} rows={gaps} keyOf={(gap) => JSON.stringify(gap)} hasCards />
        ) : (
          <Empty>There are none: nothing is known to be missing.</Empty>
        )}
      </section>
    </>
  );
}
