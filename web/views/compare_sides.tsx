// web/views/compare_sides.tsx: the upper part of the Compare view, where the baseline and the selection are chosen.
// Each has a chart of the time around it.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Chart } from "../components/chart";
import { FilterBar } from "../components/filter_bar";
import { type Choice, choicesOf, Picker } from "../components/inputs";
import { Awaited, Warnings } from "../components/notices";
import { RangeFields } from "../components/range_picker";
import { distinct, newInstances, seriesOf } from "../logic/catalog";
import { levelsOf, stepFor } from "../logic/chart_scales";
import { contextOf, coverageWarning, type Side, type Sides } from "../logic/comparison";
import { formatRange } from "../logic/format";
import { gapsIn, warningsOf } from "../logic/messages";
import type { DiffReply, DiffSide, Range, TimelineReply } from "../logic/replies";
import { fixedChoice, type RangeChoice, timeText } from "../logic/times";
import { type Page, selectionOf, useReport } from "../page";
import { type Changes, changeState, NO_BASE, NO_BASE_RANGE } from "../state";

const CHART_STEPS = 200;
const TIMINGS: Choice[] = [
  ["before", "The time before"],
  ["same", "The same time"],
  ["1d", "A day earlier"],
  ["7d", "A week earlier"],
];

export function fixedBase({ from, to }: Range): Changes {
  return { base_from: timeText(from), base_to: timeText(to), base_shift: "" };
}

interface SideProps {
  page: Page;
  prefix: "base_" | "";
  side: Side;
  other: Side;
  reply?: DiffSide;
  onChoose: (range: Range) => void;
  children: ComponentChildren;
}

function SidePanel({ page, prefix, side, other, reply, onChoose, children }: SideProps) {
  const { service, select, range } = side;
  // After a drag, the chart keeps the time that it showed. Otherwise it would shrink around each smaller range.
  const [held, setHeld] = useState<{ shown: Range; chosen: Range[] } | null>(null);
  const isHeld = held?.chosen.some(({ from, to }) => from === range.from && to === range.to);
  const shown = held && isHeld ? held.shown : contextOf(range, other.range, page.moment);
  const parameters = { ...selectionOf(page.state), service, select, step: `${stepFor(shown, CHART_STEPS)}s` };
  const timeline = useReport<TimelineReply>(page, "timeline", parameters, shown);

  function choose(chosen: Range) {
    setHeld({ shown, chosen: [range, chosen] });
    onChoose(chosen);
  }

  return (
    <section id={`${prefix}side`} class="side">
      <div class="controls">{children}</div>
      <Awaited loaded={timeline} onRetry={page.refresh}>
        {(data) => (
          <Chart
            id={`${prefix}timeline`}
            range={data}
            lanes={[{ title: data.event, ...levelsOf(data, data.points) }]}
            gaps={data.gaps}
            pauses={data.pauses}
            newInstances={newInstances(seriesOf(page.catalog, service), data)}
            marked={range}
            onChoose={choose}
          />
        )}
      </Awaited>
      <Warnings
        warnings={reply ? [...warningsOf(reply.note), coverageWarning(reply)] : []}
        gaps={gapsIn(timeline.data?.gaps ?? [], range)}
        remarks={reply?.remarks}
      />
    </section>
  );
}

export function SidePanels({ page, sides, diff }: { page: Page; sides: Sides; diff?: DiffReply }) {
  const { state, catalog } = page;
  const { base, now, timing } = sides;
  // The halves of all data are in neither side's keys. So when one of them changes, the other must be written down.
  const halves = timing === "halves" ? { ...fixedChoice(now.range), ...fixedBase(base.range) } : {};
  const ownTiming: Choice = [
    timing,
    timing === "halves" ? "The first half" : timing === "custom" ? "Custom" : `${timing} earlier`,
  ];
  const baseChoice: RangeChoice =
    timing === "custom" && state.base_from && state.base_to
      ? { from: state.base_from, to: state.base_to, last: "" }
      : fixedChoice(base.range);

  function chooseBaseEnds({ from, to, last }: RangeChoice) {
    changeState({
      ...halves,
      base_shift: "",
      base_from: from || (last && last !== "all" ? `-${last}` : "0"),
      base_to: to || "now",
    });
  }

  return (
    <div class="sides">
      <SidePanel
        page={page}
        prefix="base_"
        side={base}
        other={now}
        reply={diff?.base}
        onChoose={(range) => changeState({ ...halves, ...fixedBase(range) })}
      >
        <div class="row">
          <h2>Baseline</h2>
          <Picker
            id="base_service"
            title="Service"
            choices={[
              ["", "the same"],
              ...choicesOf(distinct(seriesOf(catalog, "", state.event).map(({ service }) => service))),
            ]}
            chosen={state.base_service}
            onChoose={(service) =>
              changeState({ base_service: service, base_select: service && state.select ? "{}" : "" })
            }
          />
          <FilterBar
            id="base_filters"
            page={page}
            scope={{ ...base, event: state.event }}
            selector={base.select}
            onChange={(select) => changeState({ base_select: select === state.select ? "" : select || "{}" })}
          />
          <button
            id="clear_base"
            class="push"
            disabled={!Object.keys(NO_BASE).some((key) => state[key as keyof typeof NO_BASE])}
            onClick={() => changeState(NO_BASE)}
          >
            Clear
          </button>
        </div>
        <div class="row">
          <Picker
            id="base_shift"
            title="Time"
            choices={TIMINGS.some(([value]) => value === timing) ? TIMINGS : [ownTiming, ...TIMINGS]}
            chosen={timing}
            onChoose={(base_shift) => changeState({ ...NO_BASE_RANGE, base_shift })}
          />
          <RangeFields prefix="base_" choice={baseChoice} range={base.range} now={page.now} onChoose={chooseBaseEnds} />
        </div>
      </SidePanel>
      <SidePanel
        page={page}
        prefix=""
        side={now}
        other={base}
        reply={diff?.now}
        onChoose={(range) => changeState({ ...halves, ...fixedChoice(range) })}
      >
        <div class="row">
          <h2>Selection</h2>
          <span>
            {state.event} of {now.service || "all services"} {now.select}
          </span>
        </div>
        <div class="row">
          <span id="shown-range">{formatRange(now.range)}</span>
          <span class="muted">
            {timing === "halves"
              ? "This is the second half of all the data."
              : "Choose it above, or drag across the chart."}
          </span>
        </div>
      </SidePanel>
    </div>
  );
}
