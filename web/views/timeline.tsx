// web/views/timeline.tsx: the upper part of the Profile view. It charts the selection above the CPU, the heap and the
// GC pauses of its processes, and breaks it down by any key.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { rangeParameters } from "../api";
import { Chart, type Lane, PART_COLORS } from "../components/chart";
import { useKeys } from "../components/filter_bar";
import { Awaited, Warnings } from "../components/notices";
import { type Column, Table } from "../components/table";
import { keyWith, useLoad } from "../loading";
import { newInstances, processSelector, seriesOf } from "../logic/catalog";
import { levelsOf, stepFor } from "../logic/chart_scales";
import { withMatchers } from "../logic/filters";
import { formatPercent, formatValue } from "../logic/format";
import { warningsOf } from "../logic/messages";
import type { Group, TimelineReply } from "../logic/replies";
import { fixedChoice } from "../logic/times";
import { type Page, selectionOf, useReport } from "../page";
import { changeState, NO_BASE, NO_ZOOM, STACK_FILTER_KEYS, type State } from "../state";
import { CPU, GC_PAUSES, HEAP, loadMeasure, RESIDENT, THROTTLING } from "./measures";

const CHART_STEPS = 300;
const LISTED_GROUPS = 50;

/** Loads the measures of the selected processes. A measure that would only repeat the chart is left out. */
function useContextLanes(page: Page, step: string, isWanted: boolean) {
  const { state, catalog, range } = page;
  const series = seriesOf(catalog, state.service);
  const parameters = { service: state.service, select: processSelector(state.select, series), step };
  const isWhole = parameters.select === state.select && !STACK_FILTER_KEYS.some((key) => state[key]);
  const repeated = isWhole ? state.event : null;

  async function load(signal: AbortSignal): Promise<Lane[]> {
    const measures = [CPU, THROTTLING, GC_PAUSES, [...HEAP, ...RESIDENT]].map((measure) =>
      measure.filter(({ event }) => event !== repeated),
    );
    const readings = await Promise.all(
      measures.map((measure) => loadMeasure(measure, { ...parameters, ...rangeParameters(range) }, series, signal)),
    );
    return readings.flatMap((reading) => (reading?.levels.some(Boolean) ? [reading] : []));
  }
  return useLoad(keyWith(page.key, parameters, repeated), isWanted ? load : null);
}

function GroupActions({ state, group }: { state: State; group: Group }) {
  const pairs = Object.entries(group.values);
  const selectorWith = (operator: string) =>
    withMatchers(
      state.select,
      pairs.map(([key, value]) => ({ key, operator, value })),
    );
  const compare = { ...NO_BASE, ...NO_ZOOM, view: "diff", select: selectorWith("="), base_select: selectorWith("!=") };
  return (
    <span class="links">
      <button title="Keep only this group" onClick={() => changeState({ select: selectorWith("=") })}>
        only
      </button>
      {/* The conditions of a selector must all hold, so it cannot exclude a combination of several values. */}
      {pairs.length === 1 && (
        <>
          <button title="Leave this group out" onClick={() => changeState({ select: selectorWith("!=") })}>
            exclude
          </button>
          <button title="Compare this group with the rest" onClick={() => changeState(compare)}>
            compare
          </button>
        </>
      )}
    </span>
  );
}

function Groups({ state, reply, onMore }: { state: State; reply: TimelineReply; onMore?: () => void }) {
  const groups = reply.by_group;
  const name = (group: Group) => (
    <span>
      <span class={`swatch part-${groups.indexOf(group)}`} />
      {group.name}
    </span>
  );
  const total = ({ total }: Group) => (
    <>
      {formatValue(total, reply.unit)} <span class="percent">{formatPercent(total, reply.total)}</span>
    </>
  );
  const columns: Column<Group>[] = [
    { title: state.group_by, kind: "name", show: name },
    { title: "Total", kind: "number", show: total },
    { title: "Actions", kind: "short", show: (group) => <GroupActions state={state} group={group} /> },
  ];
  return (
    <>
      <Table id="groups" columns={columns} rows={groups} keyOf={(group) => JSON.stringify(group.values)} />
      {onMore && (
        <button class="more" onClick={onMore}>
          Load smaller groups
        </button>
      )}
    </>
  );
}

/** A JVM is offered its threads even if they were not kept, because the answer then says how to keep them. */
function KeyPicker({ page, isWanted, isJvm }: { page: Page; isWanted: boolean; isJvm: boolean }) {
  const { state, range } = page;
  const { keys, isLoading } = useKeys(page, { ...state, range }, isWanted);
  const [typed, setTyped] = useState("");

  function submit(event: JSX.TargetedSubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    changeState({ group_by: typed.trim() });
    setTyped("");
  }

  return (
    <form id="keys" class="row" aria-busy={isLoading} onSubmit={submit}>
      <span class="muted">Break down by</span>
      {[...new Set([...keys, isJvm ? "thread" : "", state.group_by])].filter(Boolean).map((key) => (
        <button
          key={key}
          type="button"
          class="tag"
          aria-pressed={key === state.group_by}
          onClick={() => changeState({ group_by: key === state.group_by ? "" : key })}
        >
          {key}
        </button>
      ))}
      <input
        key="typed"
        id="group_by"
        placeholder="other keys"
        aria-label="Other keys to break down by, with commas between them"
        value={typed}
        onInput={({ currentTarget }) => setTyped(currentTarget.value)}
      />
    </form>
  );
}

/** The caller shows the warnings `known`, so they are not repeated. What only adds to the chart waits for `isIdle`. */
export function Timeline({ page, known, isIdle }: { page: Page; known: string[]; isIdle: boolean }) {
  const { state, catalog, range } = page;
  const [limit, setLimit] = useState(LISTED_GROUPS);
  const step = `${stepFor(range, CHART_STEPS)}s`;
  const timeline = useReport<TimelineReply>(page, "timeline", {
    ...selectionOf(state),
    step,
    group_by: state.group_by,
    limit: String(limit),
  });
  const context = useContextLanes(page, step, isIdle);

  function chart(reply: TimelineReply) {
    const parts = reply.by_group
      .slice(0, PART_COLORS)
      .map(({ name, points }) => ({ title: name, ...levelsOf(reply, points) }));
    const main = { title: reply.event, ...levelsOf(reply, reply.points), parts: parts.length ? parts : undefined };
    return (
      <Chart
        id="timeline"
        range={reply}
        lanes={[main, ...(context.data ?? [])]}
        gaps={reply.gaps}
        pauses={reply.pauses}
        newInstances={newInstances(seriesOf(catalog, state.service), reply)}
        onChoose={(chosen) => changeState(fixedChoice(chosen))}
      />
    );
  }

  const reply = timeline.data;
  return (
    <div class="timeline" aria-busy={context.isLoading}>
      <Awaited loaded={timeline} onRetry={page.refresh}>
        {chart}
      </Awaited>
      <section class="breakdown" aria-label="Breakdown">
        <KeyPicker page={page} isWanted={isIdle} isJvm={typeof reply?.process_cpu_ns === "number"} />
        {!state.group_by && (
          <p class="hint">Choose a key to split the chart by it, and to filter or compare its values.</p>
        )}
        {reply && state.group_by && (
          <div class="pane" aria-busy={timeline.isLoading}>
            <Warnings warnings={warningsOf(reply.note).filter((text) => !known.includes(text))} />
            <Groups
              state={state}
              reply={reply}
              onMore={reply.by_group.length === limit ? () => setLimit(4 * limit) : undefined}
            />
          </div>
        )}
      </section>
    </div>
  );
}
