// web/logic/flame_layout.ts: decides which boxes a flame graph has at one zoom, and where they are. It stops at frames
// that are too narrow to see, so its cost follows the size of the screen and not that of the tree.
import { type CallNode, lineOf, OTHER, sumOf } from "./call_tree";
import { isFramework } from "./frameworks";

export interface Box {
  /**
   * A "fold" stands for a chain of frames, each of which calls the next. A "rest" stands for all the callees of its
   * parent that are too narrow to draw. Without it, the space under the parent would look like self time.
   */
  kind: "frame" | "fold" | "rest";
  nodes: CallNode[];
  parent: Box | null;
  row: number;
  x: number;
  width: number;
}

export interface LayoutRules {
  width: number;
  canFold: (node: CallNode) => boolean;
  /** The nodes with these addresses get a box of their own, however narrow they are. */
  pinned: Set<number>;
}

const LEAST_PIXELS = 1;
const LEAST_FRAMEWORK_FRAMES = 5;
// A chain of framework frames goes on for as long as its next frame has this share of the width of its first.
const FRAMEWORK_SHARE = 0.8;
// The trunk is the chain from the root that most stacks share. If it has this many frames of no known framework, they are
// taken for an in-house one, and all of it folds but its last few frames.
const TRUNK_SHARE = 0.98;
const LEAST_TRUNK_FRAMES = 8;
const LEAST_TRUNK_LENGTH = 24;
const TRUNK_END_FRAMES = 4;

/**
 * Returns the frames to fold from `first` on, or just that one. `calleesOf` gives the frames that may continue a chain.
 * The two ends of a chain stay in view, because they show what the user's code has called, and what calls that code.
 */
function foldFrom(first: CallNode, { canFold }: LayoutRules, calleesOf: (node: CallNode) => CallNode[]): CallNode[] {
  function chainOf(share: number, isLink: (node: CallNode) => boolean): CallNode[] {
    const chain = [];
    for (let node: CallNode | undefined = first; node && canFold(node) && isLink(node);) {
      chain.push(node);
      node = calleesOf(node).find(({ width }) => width >= share * first.width);
    }
    return chain;
  }

  const root = first.parent?.parent;
  if (!first.parent || !root) return [first];
  const trunk = !root.parent && first.width >= root.width / 2 ? chainOf(TRUNK_SHARE, () => true) : [];
  const unknown = trunk.filter(({ func }) => !isFramework(func));
  if (trunk.length >= LEAST_TRUNK_LENGTH && unknown.length >= LEAST_TRUNK_FRAMES)
    return trunk.slice(0, -TRUNK_END_FRAMES);
  const chain = isFramework(first.parent.func) ? chainOf(FRAMEWORK_SHARE, ({ func }) => isFramework(func)) : [];
  return chain.length > LEAST_FRAMEWORK_FRAMES ? chain.slice(0, -1) : [first];
}

/** Returns the boxes of each row, from left to right. The zoomed node and its callers fill the whole width. */
export function layOut(zoomed: CallNode, rules: LayoutRules): Box[][] {
  const rows: Box[][] = [];
  const scale = rules.width / zoomed.width;
  const add = (nodes: CallNode[], parent: Box | null, x: number, width: number, isRest = false) => {
    const kind = isRest ? "rest" : nodes.length > 1 ? "fold" : "frame";
    const box: Box = { kind, nodes, parent, row: parent ? parent.row + 1 : 0, x, width };
    (rows[box.row] ??= []).push(box);
    return box;
  };

  const callers = lineOf(zoomed).slice(0, -1);
  let above: Box | null = null;
  for (let depth = 0; depth < callers.length; depth += above.nodes.length) {
    above = add(
      foldFrom(callers[depth], rules, (node) => callers.slice(node.depth + 1, node.depth + 2)),
      above,
      0,
      rules.width,
    );
  }

  const boxes = [add([zoomed], above, 0, rules.width)];
  for (const box of boxes) {
    const callees = box.nodes.flatMap(({ children }, index) =>
      children.filter((child) => child !== box.nodes[index + 1]),
    );
    const rest = [];
    let { x } = box;
    for (const callee of callees) {
      const width = callee.width * scale;
      const isCut = callee.func.name === OTHER && !callee.children.length;
      if ((isCut || width < LEAST_PIXELS) && !rules.pinned.has(callee.address)) {
        rest.push(callee);
        continue;
      }
      boxes.push(
        add(
          foldFrom(callee, rules, ({ children }) => children),
          box,
          x,
          width,
        ),
      );
      x += width;
    }
    if (rest.length) add(rest, box, x, sumOf(rest, "width") * scale, true);
  }
  return rows;
}

/** Returns the box that an arrow key leads to from `box`, if there is one. */
export function neighbourOf(
  rows: Box[][],
  box: Box,
  direction: "left" | "right" | "caller" | "callee",
): Box | undefined {
  if (direction === "caller") return box.parent ?? undefined;
  if (direction === "callee")
    return rows[box.row + 1]?.filter(({ parent }) => parent === box).sort((a, b) => b.width - a.width)[0];
  return rows[box.row][rows[box.row].indexOf(box) + (direction === "left" ? -1 : 1)];
}

export function describeFold(nodes: CallNode[]): string {
  return `${nodes.length} ${nodes.every(({ func }) => isFramework(func)) ? "framework frames" : "frames of equal width"}`;
}
