// web/components/flame_painting.ts: paints the visible rows of a flame graph on a canvas.
import { type CallNode, nameHash, OTHER } from "../logic/call_tree";
import { type Box, describeFold } from "../logic/flame_layout";
import { isFramework } from "../logic/frameworks";
import type { Search } from "../logic/search";
import { themeValue } from "../theme";

export const ROW_PIXELS = 19;
// A box narrower than this gets no label.
const LEAST_LABEL_PIXELS = 28;
// An outlined box is drawn at least this wide, so that a search can point at a frame that is too narrow to see.
const LEAST_OUTLINED_PIXELS = 5;

/** A frame's colour, apart from what the theme decides. A `strength` of 0 is grey, and 1 is the usual colour. */
export interface Tint {
  hue: number;
  strength: number;
}

export interface Scene {
  rows: Box[][];
  /** This gives the top of a row on the canvas. */
  yOf: (row: number) => number;
  zoomed: CallNode;
  tintOf?: (node: CallNode) => Tint;
  /** During a search, the frames that do not lead to a match are grey. */
  search: Search | null;
  outlined: (Box | undefined)[];
}

/** The daemon's colour depends on the package. Frameworks are paler, so that the user's own code stands out. */
function packageTint({ func, parent }: CallNode): Tint {
  return { hue: (func.color % 250) - 10, strength: !parent ? 0 : isFramework(func) ? 0.45 : 1 };
}

/** Shortens a name to fit. Leading parts, such as the class, are dropped first, and then the end is cut off. */
function fitLabel(context: CanvasRenderingContext2D, name: string, pixels: number): string {
  let width = context.measureText(name).width;
  for (let tail; width > pixels && (tail = /^[^[<]*?(?:\.|::)(.+)/s.exec(name));) {
    name = tail[1];
    width = context.measureText(name).width;
  }
  return width > pixels ? `${name.slice(0, Math.max(0, Math.floor((name.length * pixels) / width) - 2))}…` : name;
}

function labelOf({ kind, nodes }: Box): string {
  if (kind === "frame") return nodes[0].func.short;
  if (kind === "fold") return `▸ ${describeFold(nodes)}`;
  return nodes.some(({ func }) => func.name === OTHER) ? "narrow frames" : `${nodes.length} narrow frames`;
}

function hatching(context: CanvasRenderingContext2D, color: string): CanvasPattern {
  const tile = Object.assign(document.createElement("canvas"), { width: 4, height: 4 });
  const painter = tile.getContext("2d") as CanvasRenderingContext2D;
  painter.fillStyle = color;
  painter.globalAlpha = 0.5;
  painter.fillRect(0, 0, 4, 4);
  painter.globalAlpha = 1;
  painter.fillRect(0, 0, 1, 4);
  return context.createPattern(tile, "repeat") as CanvasPattern;
}

export function paint(canvas: HTMLCanvasElement, { rows, yOf, zoomed, tintOf, search, outlined }: Scene): void {
  const { clientWidth, clientHeight } = canvas;
  canvas.width = Math.round(clientWidth * devicePixelRatio);
  canvas.height = Math.round(clientHeight * devicePixelRatio);
  const context = canvas.getContext("2d") as CanvasRenderingContext2D;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";

  const [saturation, lightness, deepening] = ["--frame-saturation", "--frame-lightness", "--frame-deepening"].map(
    (name) => Number(themeValue(name)),
  );
  const [match, text, fold, rest] = ["--match", "--frame-text", "--fold", "--rest"].map(themeValue);
  const [plainRest, matchingRest] = [hatching(context, rest), hatching(context, match)];

  function fillOf({ kind, nodes }: Box): string | CanvasPattern {
    const [node] = nodes;
    if (kind === "rest") return nodes.some((each) => search?.leading.has(each)) ? matchingRest : plainRest;
    if (kind === "fold") return fold;
    if (search?.isMatch(node)) return match;
    const tint = (tintOf ?? packageTint)(node);
    const strength = search && node.depth >= zoomed.depth && !search.leading.has(node) ? 0 : tint.strength;
    // The top bits of the name's hash vary the lightness, so that neighbours from one package can be told apart.
    const shade = tintOf ? deepening * (strength - 0.5) : nameHash(node.func) >>> 29;
    return `hsl(${tint.hue} ${saturation * strength}% ${lightness + shade}%)`;
  }

  for (const box of rows.filter((_, row) => yOf(row) > -ROW_PIXELS && yOf(row) < clientHeight).flat()) {
    const { x, width } = box;
    const y = yOf(box.row);
    context.globalAlpha = box.nodes[0].depth < zoomed.depth ? 0.6 : 1;
    context.fillStyle = fillOf(box);
    context.fillRect(x, y, width > 2 ? width - 1 : width, ROW_PIXELS - 1);
    context.globalAlpha = 1;
    context.fillStyle = text;
    if (width >= LEAST_LABEL_PIXELS)
      context.fillText(fitLabel(context, labelOf(box), width - 8), x + 4, y + ROW_PIXELS / 2);
  }
  context.strokeStyle = text;
  context.lineWidth = 2;
  for (const box of outlined) {
    if (!box) continue;
    const width = Math.max(box.width, LEAST_OUTLINED_PIXELS);
    context.strokeRect(Math.min(box.x, clientWidth - width) + 1, yOf(box.row) + 1, width - 3, ROW_PIXELS - 3);
  }
}
