// web/components/chart.tsx: draws one or more lanes of data over one axis of time, with gaps, restarts and GC pauses.
// The user chooses a range by dragging or with the keyboard. Both work in whole steps, by moving one end of a span.
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { axisTop, columnsPath, type Levels, timeTicks } from "../logic/chart_scales";
import { formatLevel, formatRange, formatValue } from "../logic/format";
import { describeGap, gapRange, gapsIn, losesData } from "../logic/messages";
import type { Gap, Pause, Range, Series } from "../logic/replies";
import { extentOf, overlap } from "../logic/times";
import { useSize } from "./size";
import { hideTooltip, showTooltip } from "./tooltip";

/** The style sheet has this many colours for the parts of a lane. */
export const PART_COLORS = 8;
const LEFT_PIXELS = 92;
const TOP_PIXELS = 8;
const MAIN_LANE_PIXELS = 84;
const SMALL_LANE_PIXELS = 26;
const LANE_GAP_PIXELS = 6;
const AXIS_PIXELS = 20;
const TICK_PIXELS = 90;
// A pointer that has moved less than this has clicked, and chooses nothing.
const LEAST_DRAG_PIXELS = 4;
const MAX_DESCRIBED_MARKS = 3;

export interface Lane extends Levels {
  title: string;
  /** These are stacked in front of the whole. They have its points. */
  parts?: (Levels & { title: string })[];
}

interface ChartProps {
  id: string;
  range: Range;
  /** The first lane is the large one. All have the same steps. */
  lanes: Lane[];
  gaps: Gap[];
  pauses?: Pause[];
  newInstances?: Series[];
  /** This range is framed while the user is not choosing one. */
  marked?: Range;
  onChoose: (range: Range) => void;
}

type Scale = (time: number) => number;

function LaneDrawing({
  lane,
  top,
  height,
  right,
  xOf,
}: {
  lane: Lane;
  top: number;
  height: number;
  right: number;
  xOf: Scale;
}) {
  const most = axisTop(Math.max(...lane.levels.map((level) => level ?? 0)), lane.unit);
  const yOf = (level: number) => top + height * (1 - Math.max(0, level) / most);
  const stacked = lane.levels.map(() => 0);
  const parts = lane.parts?.map((part, index) => {
    const bottoms = [...stacked];
    part.levels.forEach((level, i) => (stacked[i] += level ?? 0));
    return (
      <path
        class={`part-${index}`}
        d={columnsPath(
          part,
          xOf,
          (i) => yOf(bottoms[i]),
          (i) => yOf(stacked[i]),
        )}
      />
    );
  });
  const isMain = height === MAIN_LANE_PIXELS;
  // A level of 0 gets a thin line, which tells it from a time with no data.
  const whole = columnsPath(
    lane,
    xOf,
    () => top + height,
    (i) => Math.min(yOf(lane.levels[i] ?? 0), top + height - 1),
  );
  return (
    <g class="lane" data-title={lane.title}>
      <rect class="ground" x={LEFT_PIXELS} y={top} width={right - LEFT_PIXELS} height={height} />
      {isMain && <path class="grid" d={`M${LEFT_PIXELS} ${yOf(most / 2)}H${right}`} />}
      <path class={parts ? "remainder" : isMain ? "bars" : "context"} d={whole} />
      {parts}
      {(isMain ? [most, most / 2, 0] : [most]).map((level) => (
        <text class="level" x={LEFT_PIXELS - 6} y={isMain ? yOf(level) : top + 20}>
          {isMain ? "" : "≤ "}
          {formatLevel(level, lane.unit)}
        </text>
      ))}
      {!isMain && (
        <text class="level title" x={LEFT_PIXELS - 6} y={top + 6}>
          {lane.title}
        </text>
      )}
    </g>
  );
}

function describeStep({ lanes, gaps, pauses = [], newInstances = [] }: ChartProps, index: number): string[] {
  const step = lanes[0].points[index];
  const levels = lanes.flatMap((lane) => [lane, ...(lane.parts ?? []).filter((part) => part.levels[index])]);
  const pause = pauses.find((each) => overlap(each, step) > 0); // The longest comes first.
  const marks = [
    ...newInstances
      .filter(({ from }) => from >= step.from && from < step.to)
      .map(({ instance }) => `New instance: ${instance}`),
    ...gapsIn(gaps, step).map(describeGap),
  ];
  return [
    ...levels.map(({ title, points, levels, unit }) => {
      // A lane that is still being loaded again can have other steps than the first.
      const level = levels[points.findIndex(({ to }) => to === step.to)] ?? null;
      return `${title}: ${level === null ? "no data" : formatLevel(level, unit)}`;
    }),
    ...(pause ? [`Longest GC pause: ${formatValue(pause.length_ns, "ns")}`] : []),
    ...marks.slice(0, MAX_DESCRIBED_MARKS),
  ];
}

export function Chart(props: ChartProps) {
  const { id, range, lanes, gaps, newInstances = [], marked, onChoose } = props;
  const { points } = lanes[0];
  const element = useRef<HTMLDivElement>(null);
  const { width } = useSize(element);
  /**
   * These are moments in the first and the latest step that the user is choosing. They outlast a refresh of the data.
   */
  const [span, setSpan] = useState<{ anchor: number; head: number } | null>(null);
  const pressedAt = useRef<number | null>(null);
  useEffect(() => hideTooltip, []);

  const right = Math.max(width, LEFT_PIXELS + 1);
  const secondsPerPixel = (range.to - range.from) / (right - LEFT_PIXELS);
  const xOf = (time: number) =>
    Math.min(Math.max(LEFT_PIXELS + (time - range.from) / secondsPerPixel, LEFT_PIXELS), right);
  const topOf = (lane: number) =>
    TOP_PIXELS + (lane && MAIN_LANE_PIXELS + 2 * LANE_GAP_PIXELS + (lane - 1) * (SMALL_LANE_PIXELS + LANE_GAP_PIXELS));
  const floor = lanes.length > 1 ? topOf(lanes.length) - LANE_GAP_PIXELS : TOP_PIXELS + MAIN_LANE_PIXELS;
  const band = ({ from, to }: Range, y = TOP_PIXELS, height = floor - y) => ({
    x: xOf(from),
    width: Math.max(xOf(to) - xOf(from), 2),
    y,
    height,
  });

  const indexAt = (time: number) => Math.max(0, points.filter(({ from }) => from <= time).length - 1);
  const stepsOf = ({ anchor, head }: { anchor: number; head: number }) =>
    extentOf([points[indexAt(anchor)], points[indexAt(head)]]);
  const timeAt = ({ clientX, currentTarget }: JSX.TargetedPointerEvent<HTMLElement>) =>
    range.from + (clientX - currentTarget.getBoundingClientRect().left - LEFT_PIXELS) * secondsPerPixel;

  function point(head: number, anchor: number, x: number, y: number) {
    setSpan({ anchor, head });
    showTooltip([formatRange(stepsOf({ anchor, head })), ...describeStep(props, indexAt(head))], x, y);
  }

  function end(isChosen: boolean) {
    if (isChosen && span) onChoose(stepsOf(span));
    pressedAt.current = null;
    setSpan(null);
    hideTooltip();
  }

  function onKeyDown(event: JSX.TargetedKeyboardEvent<HTMLElement>) {
    if (event.key === "Enter" || event.key === "Escape") end(event.key === "Enter");
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!by || event.altKey) return;
    event.preventDefault();
    const { from } =
      points[span ? Math.min(Math.max(indexAt(span.head) + by, 0), points.length - 1) : points.length - 1];
    const { left, bottom } = event.currentTarget.getBoundingClientRect();
    point(from, event.shiftKey && span ? span.anchor : from, left + xOf(from), bottom);
  }

  function onPointerDown(event: JSX.TargetedPointerEvent<HTMLElement>) {
    if (event.button !== 0) return;
    event.currentTarget.setPointerCapture(event.pointerId);
    pressedAt.current = timeAt(event);
  }

  const handlers: JSX.HTMLAttributes<HTMLDivElement> = {
    onKeyDown,
    onPointerDown,
    onPointerMove: (event) => point(timeAt(event), pressedAt.current ?? timeAt(event), event.clientX, event.clientY),
    onPointerUp: (event) =>
      end(Math.abs(timeAt(event) - (pressedAt.current ?? NaN)) >= LEAST_DRAG_PIXELS * secondsPerPixel),
    onPointerLeave: () => end(false),
    onBlur: () => end(false),
  };
  const restarts = [
    ...gaps.filter(({ reason }) => reason === "restart").map(({ end_time }) => end_time),
    ...newInstances.map(({ from }) => from),
  ];
  return (
    <div
      id={id}
      ref={element}
      class="chart"
      tabIndex={0}
      role="application"
      aria-label={`${lanes[0].title} over time. Arrow keys move, with Shift they extend, and Enter takes the range.`}
      {...(points.length ? handlers : {})}
    >
      <svg height={floor + AXIS_PIXELS} aria-hidden="true">
        {lanes.map((lane, i) => (
          <LaneDrawing
            lane={lane}
            top={topOf(i)}
            height={i ? SMALL_LANE_PIXELS : MAIN_LANE_PIXELS}
            right={right}
            xOf={xOf}
          />
        ))}
        <g class="gaps">
          {gaps.filter(losesData).map((gap) => (
            <rect {...band(gapRange(gap), TOP_PIXELS, MAIN_LANE_PIXELS)} />
          ))}
        </g>
        {gaps.map((gap) => (
          <rect
            class={losesData(gap) ? "gap" : "gap harmless"}
            {...band(gapRange(gap), TOP_PIXELS + MAIN_LANE_PIXELS, 3)}
          />
        ))}
        {[...new Set(restarts.map((time) => Math.round(xOf(time))))].map((x) => (
          <path class="restart" d={`M${x} ${floor}V${TOP_PIXELS}l-4 -7h8l-4 7`} />
        ))}
        {marked &&
          [
            { ...range, to: marked.from },
            { ...range, from: marked.to },
          ]
            .filter(({ from, to }) => from < to)
            .map((outside) => <rect class="veil" {...band(outside)} />)}
        {marked && <rect class="marked" {...band(marked)} />}
        {span && points.length > 0 && <rect class="span" {...band(stepsOf(span))} />}
        {timeTicks(range, Math.max(2, (right - LEFT_PIXELS) / TICK_PIXELS)).map(({ time, label }) => (
          <g class="tick">
            <path d={`M${xOf(time)} ${floor}v5`} />
            {xOf(time) < right - 4 * label.length && (
              <text x={xOf(time)} y={floor + 13}>
                {label}
              </text>
            )}
          </g>
        ))}
      </svg>
    </div>
  );
}

/** A chart with no axes, for a table's row. */
export function Sparkline({ levels, range }: { levels: Levels; range: Range }) {
  const most = Math.max(...levels.levels.map((level) => level ?? 0)) || 1;
  const xOf = (time: number) => (100 * (time - range.from)) / (range.to - range.from);
  return (
    <svg class="sparkline" viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
      <path
        class="bars"
        d={columnsPath(
          levels,
          xOf,
          () => 100,
          (i) => 97 - (90 * (levels.levels[i] ?? 0)) / most,
        )}
      />
    </svg>
  );
}
