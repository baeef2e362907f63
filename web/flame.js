// A flame graph on a canvas, root at the top. It draws only the rows in view and the frames wide enough to see, so its
// cost follows the size of the screen and not that of the tree.
import { beginDrawing, hideTooltip, make, showTooltip, themeValue } from "./dom.js";
import { formatShare } from "./format.js";

const ROW_PIXELS = 19;
const LEAST_PIXELS = 0.5;
const LEAST_LABEL_PIXELS = 28;

export class FlameGraph {
  /** @param {import("./tree.js").CallTree} tree @param {(node: number) => void} onZoom */
  constructor(tree, onZoom) {
    this.tree = tree;
    this.onZoom = onZoom;
    this.zoom = 0;
    /** The frame that the keyboard is on. */
    this.cursor = 0;
    /** @type {boolean[] | null} For each function, whether a search has found it. */
    this.matches = null;
    /** @type {Uint8Array | null} These keep their colour in a search, to lead to what is out of view. */
    this.pathsToMatches = null;
    /** @type {{node: number, x: number, width: number}[][]} For each depth. */
    this.rows = [];
    this.canvas = make("canvas", {
      tabIndex: 0,
      role: "application",
      ariaLabel: "Flame graph. Arrow keys move, Enter zooms in, Escape zooms out.",
      onclick: (event) => this.pick(this.nodeAt(event)),
      onpointermove: (event) => this.describe(this.nodeAt(event), event.clientX, event.clientY),
      onpointerleave: hideTooltip,
      onkeydown: (event) => this.onKey(event),
      onfocus: () => this.draw(),
      onblur: () => {
        hideTooltip();
        this.draw();
      },
    });
    this.track = make("div", {}, this.canvas);
    this.element = make("div", { className: "flame", onscroll: () => this.draw() }, this.track);
    new ResizeObserver(() => requestAnimationFrame(() => this.layOut())).observe(this.element);
  }

  /** @param {number} zoom @param {boolean[] | null} matches */
  show(zoom, matches) {
    if (zoom !== this.zoom) this.cursor = zoom;
    this.zoom = zoom;
    this.matches = matches;
    this.pathsToMatches = matches && this.tree.pathsTo(matches);
    this.layOut();
  }

  layOut() {
    const { tree, zoom } = this;
    const fullWidth = this.element.clientWidth;
    const scale = fullWidth / tree.width[zoom];
    this.rows = [];
    for (let node = zoom; node > 0;) {
      node = tree.parent[node];
      this.rows[tree.depth[node]] = [{ node, x: 0, width: fullWidth }];
    }
    for (let node = zoom; node < tree.end[zoom];) {
      const width = tree.width[node] * scale;
      const isSeen = width >= LEAST_PIXELS;
      if (isSeen)
        (this.rows[tree.depth[node]] ??= []).push({ node, x: (tree.left[node] - tree.left[zoom]) * scale, width });
      node = isSeen ? node + 1 : tree.end[node];
    }
    this.track.style.height = `${this.rows.length * ROW_PIXELS}px`;
    this.canvas.style.height = `${Math.min(this.rows.length * ROW_PIXELS, this.element.clientHeight)}px`;
    this.draw();
  }

  draw() {
    const { tree, matches } = this;
    const { context, height } = beginDrawing(this.canvas);
    const [saturation, lightness, match, text] = [
      "--frame-saturation",
      "--frame-lightness",
      "--match",
      "--frame-text",
    ].map(themeValue);
    const top = this.element.scrollTop;
    const hasCursor = this.canvas.matches(":focus-visible");
    for (let depth = Math.floor(top / ROW_PIXELS); depth * ROW_PIXELS < top + height; depth++) {
      const y = depth * ROW_PIXELS - top;
      context.globalAlpha = depth < tree.depth[this.zoom] ? 0.55 : 1;
      for (const { node, x, width } of this.rows[depth] ?? []) {
        const { color, short } = tree.functions[tree.functionOf[node]];
        const isGrey = node === 0 || this.pathsToMatches?.[node] === 0;
        const shade = Number(lightness) + (tree.nameHashes[tree.functionOf[node]] >>> 29);
        context.fillStyle = matches?.[tree.functionOf[node]]
          ? match
          : `hsl(${(color % 250) - 10} ${isGrey ? "0%" : saturation} ${shade}%)`;
        context.fillRect(x, y, width > 2 ? width - 1 : width, ROW_PIXELS - 1);
        context.fillStyle = context.strokeStyle = text;
        if (width >= LEAST_LABEL_PIXELS)
          context.fillText(fitLabel(context, short, width - 8), x + 4, y + ROW_PIXELS / 2);
        if (hasCursor && node === this.cursor) context.strokeRect(x + 0.5, y + 0.5, width - 2, ROW_PIXELS - 2);
      }
    }
  }

  /** @param {MouseEvent} event */
  nodeAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.element.scrollTop) / ROW_PIXELS)];
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.node;
  }

  /** @param {number | undefined} node */
  pick(node) {
    if (node !== undefined) this.onZoom(node);
  }

  /** @param {number | undefined} node @param {number} x @param {number} y */
  describe(node, x, y) {
    const { tree } = this;
    this.canvas.style.cursor = node === undefined ? "" : "pointer";
    if (node === undefined) return hideTooltip();
    /** @param {number} value */
    const spell = (value) => formatShare(value, tree.unit, tree.width[0]);
    showTooltip(`${tree.nameOf(node)}\ntotal ${spell(tree.total[node])}, self ${spell(tree.self[node])}`, x, y);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { tree, cursor } = this;
    const row = this.rows[tree.depth[cursor]] ?? [];
    const place = row.findIndex(({ node }) => node === cursor);
    /** @type {Record<string, () => number | undefined | void>} */
    const actions = {
      ArrowLeft: () => row[place - 1]?.node,
      ArrowRight: () => row[place + 1]?.node,
      ArrowUp: () => tree.parent[cursor],
      ArrowDown: () =>
        this.rows[tree.depth[cursor] + 1]
          ?.filter(({ node }) => tree.parent[node] === cursor)
          .sort((a, b) => b.width - a.width)[0]?.node,
      Enter: () => this.onZoom(cursor),
      Escape: () => this.onZoom(0),
    };
    if (!Object.hasOwn(actions, event.key) || event.altKey) return;
    event.preventDefault();
    this.cursor = actions[event.key]() ?? this.cursor;
    this.revealCursor();
  }

  revealCursor() {
    const { element, cursor } = this;
    const depth = this.tree.depth[cursor];
    const y = depth * ROW_PIXELS;
    element.scrollTop = Math.max(Math.min(element.scrollTop, y), y + ROW_PIXELS - element.clientHeight);
    this.draw();
    const box = element.getBoundingClientRect();
    const x = this.rows[depth]?.find(({ node }) => node === cursor)?.x ?? 0;
    this.describe(cursor, box.left + x, box.top + y - element.scrollTop + ROW_PIXELS / 2);
  }
}

/**
 * Drops leading parts of a name until it fits, and then its end.
 * @param {CanvasRenderingContext2D} context @param {string} name @param {number} pixels
 */
function fitLabel(context, name, pixels) {
  let width = context.measureText(name).width;
  for (let tail; width > pixels && (tail = /^[^[<]*?(?:\.|::)(.+)/s.exec(name));) {
    name = tail[1];
    width = context.measureText(name).width;
  }
  return width > pixels ? `${name.slice(0, Math.max(0, Math.floor((name.length * pixels) / width) - 2))}…` : name;
}
