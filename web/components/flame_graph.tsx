// web/components/flame_graph.tsx: one flame graph, with its scrolling, its tooltips, its keys and the menu of a frame.
//
// The canvas is only as large as the scrolling box that it sticks to, and is painted again on each scroll. Nodes are
// remembered by their addresses, so that the cursor and the opened folds outlast a refresh of the data.
import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { type CallNode, lineOf } from "../logic/call_tree";
import { type Box, describeFold, layOut, neighbourOf } from "../logic/flame_layout";
import type { Search } from "../logic/search";
import { useTheme } from "../theme";
import { paint, ROW_PIXELS, type Tint } from "./flame_painting";
import { type Action, Menu, type Place } from "./popups";
import { useSize } from "./size";
import { hideTooltip, showTooltip } from "./tooltip";

// When the graph scrolls to the zoomed frame, this many of its callers stay in view.
const CALLER_ROWS = 3;
const MAX_LISTED_FRAMES = 12;

/** How a kind of graph shows its frames. */
export interface FrameStyle {
  /** This gives the figures of the nodes together, for a tooltip. */
  describe: (nodes: CallNode[]) => string;
  /** The default is a colour for each package. */
  tintOf?: (node: CallNode) => Tint;
  /** This gives the menu of a function. */
  actionsOf: (name: string) => Action[];
}

interface FlameGraphProps {
  id: string;
  zoomed: CallNode;
  style: FrameStyle;
  folds: boolean;
  /** The root is at the bottom. */
  isUpward?: boolean;
  search?: Search | null;
  /** This node is outlined and scrolled to. */
  pointed?: CallNode;
  onPick: (node: CallNode) => void;
  onEscape?: () => void;
}

function describeBox({ kind, nodes }: Box, { describe }: FrameStyle): string[] {
  if (kind === "frame") return [nodes[0].func.name, describe(nodes)];
  if (kind === "rest") return ["Callees that are too narrow to draw. Click to zoom to their caller.", describe(nodes)];
  const names = nodes.slice(0, MAX_LISTED_FRAMES).map(({ func }) => `· ${func.short}`);
  return [`${describeFold(nodes)}. Click to unfold them.`, ...names, ...(nodes[MAX_LISTED_FRAMES] ? ["· …"] : [])];
}

function boxOf(rows: Box[][], address: number | undefined): Box | undefined {
  for (const row of address === undefined ? [] : rows) {
    const box = row.find(({ kind, nodes }) =>
      (kind === "fold" ? nodes : [nodes[0]]).some((node) => node.address === address),
    );
    if (box) return box;
  }
}

export function FlameGraph({
  id,
  zoomed,
  style,
  folds,
  isUpward,
  search = null,
  pointed,
  onPick,
  onEscape,
}: FlameGraphProps) {
  const scroller = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const { width, height } = useSize(scroller);
  const [opened, setOpened] = useState(new Set<number>());
  const [cursor, setCursor] = useState<number>();
  const [hasKeyboard, setHasKeyboard] = useState(false);
  const [menu, setMenu] = useState<{ at: Place; node: CallNode } | null>(null);
  useTheme();

  const rows = useMemo(() => {
    const canFold = (node: CallNode) => folds && !opened.has(node.address) && !search?.isMatch(node);
    return layOut(zoomed, {
      width,
      canFold,
      pinned: new Set(pointed && lineOf(pointed).map(({ address }) => address)),
    });
  }, [zoomed, width, folds, opened, search, pointed]);
  const zoomedBox = boxOf(rows, zoomed.address) as Box;
  const pointedBox = boxOf(rows, pointed?.address);
  const cursorBox = boxOf(rows, cursor) ?? zoomedBox;
  const trackHeight = Math.max(rows.length * ROW_PIXELS, height);
  const topOf = (row: number) => (isUpward ? trackHeight - (row + 1) * ROW_PIXELS : row * ROW_PIXELS);
  const yOf = (row: number) => topOf(row) - (scroller.current?.scrollTop ?? 0);

  function draw() {
    const outlined = [pointedBox, hasKeyboard ? cursorBox : undefined];
    if (canvas.current && width && height)
      paint(canvas.current, { rows, yOf, zoomed, tintOf: style.tintOf, search, outlined });
  }

  function scrollTo(top: number) {
    scroller.current?.scrollTo({ top });
  }

  function reveal({ row }: Box, margin = 0) {
    if (yOf(row) < margin) scrollTo(topOf(row) - margin);
    else if (yOf(row) + ROW_PIXELS + margin > height) scrollTo(topOf(row) + ROW_PIXELS + margin - height);
  }

  // The graph keeps the zoomed or the pointed frame in view while the page settles. Once the user has taken over, a
  // refresh of the data must leave the scroll position alone, and only a new frame to show moves it.
  const view = useRef({ frames: "", size: "", isSteered: false }).current;
  useLayoutEffect(() => {
    const frames = `${zoomed.address} ${pointed?.address}`;
    const size = `${height} ${trackHeight}`;
    if (view.frames !== frames) Object.assign(view, { frames, size: "", isSteered: false });
    if (view.size !== size && !view.isSteered) {
      view.size = size;
      if (pointedBox) reveal(pointedBox, CALLER_ROWS * ROW_PIXELS);
      else scrollTo(isUpward ? trackHeight : topOf(zoomedBox.row - CALLER_ROWS));
    }
    draw();
  });
  useEffect(() => hideTooltip, []);

  function steer() {
    view.isSteered = true;
  }

  function boxAt({ offsetX, offsetY }: MouseEvent): Box | undefined {
    const row = rows.find((_, index) => offsetY >= yOf(index) && offsetY < yOf(index) + ROW_PIXELS);
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width);
  }

  function placeOf({ x, row }: Box): Place {
    const { left, top } = (canvas.current as HTMLElement).getBoundingClientRect();
    return { x: left + x, y: top + yOf(row) + ROW_PIXELS / 2 };
  }

  function activate(box: Box | undefined) {
    hideTooltip();
    if (!box) return;
    setCursor(box.nodes[0].address);
    if (box.kind === "fold") setOpened(new Set([...opened, ...box.nodes.map(({ address }) => address)]));
    else onPick(box.kind === "rest" ? (box.parent as Box).nodes[0] : box.nodes[0]);
  }

  function openMenu(box: Box | undefined, at: Place): boolean {
    if (box?.kind !== "frame" || !box.parent) return false;
    hideTooltip();
    setMenu({ at, node: box.nodes[0] });
    return true;
  }

  function move(direction: Parameters<typeof neighbourOf>[2]) {
    const box = neighbourOf(rows, cursorBox, direction) ?? cursorBox;
    setCursor(box.nodes[0].address);
    reveal(box);
    const { x, y } = placeOf(box);
    showTooltip(describeBox(box, style), x, y);
  }

  function onKeyDown(event: KeyboardEvent) {
    const action = new Map([
      ["ArrowLeft", () => move("left")],
      ["ArrowRight", () => move("right")],
      ["ArrowUp", () => move(isUpward ? "callee" : "caller")],
      ["ArrowDown", () => move(isUpward ? "caller" : "callee")],
      ["Enter", () => activate(cursorBox)],
      [
        "Escape",
        () => {
          setCursor(undefined);
          onEscape?.();
        },
      ],
      ["m", () => openMenu(cursorBox, placeOf(cursorBox))],
      ["ContextMenu", () => openMenu(cursorBox, placeOf(cursorBox))],
    ]).get(event.shiftKey && event.key === "F10" ? "ContextMenu" : event.key);
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    setHasKeyboard(true);
    action();
  }

  function onPointerMove(event: JSX.TargetedPointerEvent<HTMLCanvasElement>) {
    const box = menu ? undefined : boxAt(event);
    event.currentTarget.style.cursor = box ? "pointer" : "";
    if (box) showTooltip(describeBox(box, style), event.clientX, event.clientY);
    else hideTooltip();
  }

  return (
    <>
      <div
        id={id}
        ref={scroller}
        class="flame"
        tabIndex={-1}
        onScroll={draw}
        onWheel={steer}
        onPointerDown={steer}
        onKeyDownCapture={steer}
      >
        <div style={{ height: `${rows.length * ROW_PIXELS}px` }}>
          <canvas
            ref={canvas}
            style={{ height: `${height}px` }}
            tabIndex={0}
            role="application"
            aria-label="Flame graph. Arrow keys move, Enter zooms in, Escape zooms out, and M opens a frame's menu."
            onClick={(event) => activate(boxAt(event))}
            onContextMenu={(event) =>
              openMenu(boxAt(event), { x: event.clientX, y: event.clientY }) && event.preventDefault()
            }
            onPointerMove={onPointerMove}
            onPointerLeave={hideTooltip}
            onKeyDown={onKeyDown}
            onFocus={({ currentTarget }) => setHasKeyboard(currentTarget.matches(":focus-visible"))}
            onBlur={() => {
              setHasKeyboard(false);
              hideTooltip();
            }}
          />
        </div>
      </div>
      {menu && (
        <Menu
          at={menu.at}
          title={menu.node.func.name}
          actions={style.actionsOf(menu.node.func.name)}
          onClose={() => setMenu(null)}
        />
      )}
    </>
  );
}
