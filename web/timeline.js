// web/timeline.js: draws a selection over time as a bar chart on a canvas, with its gaps in red. The user chooses a
// range by dragging or with the keyboard. Both work in whole bars, by moving one end of `span`.
import { beginDrawing, hideTooltip, make, showTooltip, themeValue } from "./dom.js";
import { formatRange, formatRate, formatTime } from "./format.js";

/**
 * @typedef {{start_time: number, end_time: number, service: string, instance: string, event: string | null,
 *   reason: string, count: number, detail: string}} Gap
 * @typedef {{from: number, to: number, value: number | null, rate: number | null}} Point
 * @typedef {{from: number, to: number, unit: string, rate_unit: string | null, step_seconds: number, points: Point[],
 *   gaps: Gap[]}} TimelineData
 * @typedef {{from: number, to: number}} Range
 */

const AXIS_PIXELS = 18;
const TITLE_PIXELS = 18;
const GAP_PIXELS = 4;
// The axis uses the shortest of these intervals that leaves enough space for its labels.
const TICK_SECONDS = [
  10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400, 172800, 604800, 2592000, 31536000,
];

export class Timeline {
  /** @param {string} title @param {TimelineData} data @param {(range: Range) => void} onChoose */
  constructor(title, data, onChoose) {
    this.title = title;
    this.data = data;
    this.onChoose = onChoose;
    this.from = data.points[0]?.from ?? data.from;
    this.to = data.points.at(-1)?.to ?? data.to + 1;
    /** @type {Range | null} The range to highlight while the user is not choosing one. */
    this.marked = null;
    /** @type {{anchor: number, head: number} | null} The indexes of the first and latest point being chosen. */
    this.span = null;
    this.element = make("canvas", {
      className: "timeline",
      tabIndex: 0,
      role: "application",
      ariaLabel: `${title}. Arrow keys move, with Shift they extend, and Enter takes the range.`,
      onpointerdown: (event) => {
        this.element.setPointerCapture(event.pointerId);
        this.moveTo(this.pointAt(event.offsetX), false);
      },
      onpointermove: (event) => {
        if (this.element.hasPointerCapture(event.pointerId)) this.moveTo(this.pointAt(event.offsetX), true);
        this.describe(this.pointAt(event.offsetX), event.clientX, event.clientY);
      },
      onpointerup: () => this.choose(),
      onpointerleave: hideTooltip,
      onkeydown: (event) => this.onKey(event),
      onblur: () => {
        this.span = null;
        hideTooltip();
        this.draw();
      },
    });
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  /**
   * Returns the index of the point at this distance from the left edge.
   * @param {number} x
   */
  pointAt(x) {
    return Math.floor((x / this.element.clientWidth) * this.data.points.length);
  }

  /**
   * Moves the head of the span to a point. Unless `extend` is true, the anchor moves with it.
   * @param {number} index
   * @param {boolean} extend
   */
  moveTo(index, extend) {
    const head = Math.max(0, Math.min(index, this.data.points.length - 1));
    if (this.data.points.length) this.span = { anchor: extend && this.span ? this.span.anchor : head, head };
    this.draw();
  }

  /** Returns the time range that the user is choosing, or null if there is none. */
  spanned() {
    const { span, data } = this;
    return (
      span && {
        from: data.points[Math.min(span.anchor, span.head)].from,
        to: data.points[Math.max(span.anchor, span.head)].to,
      }
    );
  }

  choose() {
    const range = this.spanned();
    this.span = null;
    hideTooltip();
    if (range) this.onChoose(range);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { length } = this.data.points;
    if (event.key === "Enter") this.choose();
    if (!/^Arrow(Left|Right)$/.test(event.key) || event.altKey) return;
    event.preventDefault();
    this.moveTo(this.span ? this.span.head + (event.key === "ArrowLeft" ? -1 : 1) : length - 1, event.shiftKey);
    const box = this.element.getBoundingClientRect();
    const head = this.span?.head ?? 0;
    this.describe(head, box.left + (box.width * head) / length, box.bottom);
  }

  /**
   * Returns what a point's bar shows: the rate if the event has one, else the value. It is null where there is no data.
   * @param {Point} point
   */
  levelOf(point) {
    return this.data.rate_unit ? point.rate : point.value;
  }

  /** @param {number} level */
  format(level) {
    return formatRate(level, this.data.rate_unit ?? this.data.unit);
  }

  /**
   * Shows the tooltip of the point with this index, at a position in the window.
   * @param {number} index
   * @param {number} x
   * @param {number} y
   */
  describe(index, x, y) {
    const point = this.data.points[index];
    if (!point) return hideTooltip();
    const level = this.levelOf(point);
    const { from, to } = this.spanned() ?? point;
    const gaps = this.data.gaps.filter((gap) => gap.end_time > point.from && gap.start_time <= point.to);
    const lines = gaps.slice(0, 3).map((gap) => `Gap in ${gap.service || "all services"}: ${gap.detail}`);
    showTooltip([formatRange(from, to), level === null ? "no data" : this.format(level), ...lines].join("\n"), x, y);
  }

  draw() {
    const { context, width, height } = beginDrawing(this.element);
    const floor = height - AXIS_PIXELS;
    const highest = Math.max(0, ...this.data.points.map((point) => this.levelOf(point) ?? 0));
    /** @param {number} time */
    const xOf = (time) => ((time - this.from) / (this.to - this.from)) * width;
    /** @param {string} color @param {number} alpha @param {Range} range @param {number} top @param {number} inset */
    const fill = (color, alpha, { from, to }, top, inset = 0) => {
      context.fillStyle = color;
      context.globalAlpha = alpha;
      context.fillRect(xOf(from), top, Math.max(xOf(to) - xOf(from) - inset, 2), floor - top);
    };
    const [bar, bad, accent] = ["--bar", "--bad", "--accent"].map(themeValue);

    fill(themeValue("--panel"), 1, this, TITLE_PIXELS);
    for (const point of this.data.points) {
      const level = this.levelOf(point);
      if (level !== null)
        fill(bar, 1, point, floor - Math.max(1, (level / (highest || 1)) * (floor - TITLE_PIXELS - 2)), 1);
    }
    for (const { start_time: from, end_time: to, reason } of this.data.gaps) {
      // An undefined_reference gap is drawn faintly, because its events were counted and only their stacks are missing.
      if (reason !== "undefined_reference") fill(bad, 0.15, { from, to }, TITLE_PIXELS);
      fill(bad, reason === "undefined_reference" ? 0.3 : 1, { from, to }, floor - GAP_PIXELS);
    }
    const shaded = this.spanned() ?? this.marked;
    if (shaded) {
      fill(themeValue("--page"), 0.65, { from: this.from, to: shaded.from }, TITLE_PIXELS);
      fill(themeValue("--page"), 0.65, { from: shaded.to, to: this.to }, TITLE_PIXELS);
      context.globalAlpha = 1;
      context.strokeStyle = accent;
      context.lineWidth = 2;
      context.strokeRect(
        xOf(shaded.from) + 1,
        TITLE_PIXELS,
        xOf(shaded.to) - xOf(shaded.from) - 2,
        floor - TITLE_PIXELS,
      );
    }
    context.globalAlpha = 1;
    context.fillStyle = themeValue("--muted");
    context.fillText(
      `${this.title} · peak ${this.format(highest)}${this.data.gaps.length ? " · gaps in red" : ""}`,
      0,
      TITLE_PIXELS / 2,
    );
    this.drawAxis(context, xOf, floor, width);
  }

  /** @param {CanvasRenderingContext2D} context @param {(time: number) => number} xOf @param {number} floor @param {number} width */
  drawAxis(context, xOf, floor, width) {
    const tick = TICK_SECONDS.find((seconds) => xOf(this.from + seconds) >= 90) ?? this.to - this.from;
    // Ticks fall on round times in the local zone, not in UTC.
    const zone = new Date(this.from * 1000).getTimezoneOffset() * 60;
    for (let time = Math.ceil((this.from - zone) / tick) * tick + zone; xOf(time) < width - 60; time += tick) {
      const [date, clock] = formatTime(time).split(" ");
      context.fillRect(Math.round(xOf(time)), floor, 1, AXIS_PIXELS - 4);
      context.fillText(
        clock === "00:00:00" || tick >= 86400 ? date : clock.slice(0, tick < 60 ? 8 : 5),
        xOf(time) + 4,
        floor + AXIS_PIXELS / 2 + 1,
      );
    }
  }
}
