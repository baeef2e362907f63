// web/flame.js: draws a flame graph on a canvas, with the root at the top.
//
// layOut() lists, for each depth, the frames that are wide enough to see at the current zoom. draw() paints only the
// rows that are scrolled into view, on a canvas that sticks to the top of a scrolling box. So the cost follows the size
// of the screen and not that of the tree.
import { beginDrawing, hideTooltip, make, showTooltip, themeValue } from "./dom.js";
import { formatShare } from "./format.js";

const ROW_PIXELS = 19;
// A frame narrower than this is left out, together with all of its callees.
const LEAST_PIXELS = 0.5;
// A frame narrower than this gets no label.
const LEAST_LABEL_PIXELS = 28;

export class FlameGraph {
  /** @param {import("./tree.js").CallTree} tree @param {(node: number) => void} onZoom */
  constructor(tree, onZoom) {
    this.tree = tree;
    this.onZoom = onZoom;
    /** The node that fills the whole width. */
    this.zoom = 0;
    /** The node that the keyboard is on. */
    this.cursor = 0;
    /** @type {boolean[] | null} For each function, whether a search has found it. */
    this.matches = null;
    /** @type {Uint8Array | null} For each node, 1 if it leads to a match. During a search the others are grey. */
    this.pathsToMatches = null;
    /** @type {{node: number, x: number, width: number}[][]} The visible frames at each depth, in pixels. */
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
    /** The track is as tall as the whole graph, which gives the box its scroll bar. */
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
    // The callers of the zoomed node span the whole width.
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
        // The server's colour sets the hue. The top three bits of the name's hash vary the lightness, so that
        // neighbours of one hue can be told apart.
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

  /**
   * Returns the node under the pointer, or undefined if there is none.
   * @param {MouseEvent} event
   */
  nodeAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.element.scrollTop) / ROW_PIXELS)];
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.node;
  }

  /** @param {number | undefined} node */
  pick(node) {
    if (node !== undefined) this.onZoom(node);
  }

  /**
   * Shows a node's tooltip at a point in the window, or hides the tooltip if there is no node.
   * @param {number | undefined} node
   * @param {number} x
   * @param {number} y
   */
  describe(node, x, y) {
    const { tree } = this;
    this.canvas.style.cursor = node === undefined ? "" : "pointer";
    if (node === undefined) return hideTooltip();
    /** @param {number} value */
    const format = (value) => formatShare(value, tree.unit, tree.width[0]);
    showTooltip(`${tree.nameOf(node)}\ntotal ${format(tree.total[node])}, self ${format(tree.self[node])}`, x, y);
  }

  /**
   * Handles a key. An action that returns a node moves the cursor there.
   * @param {KeyboardEvent} event
   */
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

  /** Scrolls the cursor's row into view, and shows the tooltip of its node. */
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
 * Shortens a name to fit. Leading parts, such as the package, are dropped first, and then the end is cut off.
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {number} pixels
 */
function fitLabel(context, name, pixels) {
  let width = context.measureText(name).width;
  for (let tail; width > pixels && (tail = /^[^[<]*?(?:\.|::)(.+)/s.exec(name));) {
    name = tail[1];
    width = context.measureText(name).width;
  }
  return width > pixels ? `${name.slice(0, Math.max(0, Math.floor((name.length * pixels) / width) - 2))}…` : name;
}
