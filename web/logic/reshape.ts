// web/logic/reshape.ts: makes new call trees out of others. They give a function's callers and callees with no further
// query, invert the self-contained HTML file, and draw the two sides of a comparison as one.
import { addChild, type CallNode, madeUpFunction, newNode, OTHER, outermost, sumOf, walk } from "./call_tree";

// An inverted tree can have a node for each frame of each stack. So those under this share of its total are cut short.
const LEAST_INVERTED_SHARE = 1 / 8192;

/** Groups items by the function of their node, in the order of the names. */
function byFunction<Item>(items: Item[], nodeOf: (item: Item) => CallNode): Item[][] {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const { name } = nodeOf(item).func;
    if (!groups.get(name)?.push(item)) groups.set(name, [item]);
  }
  return [...groups].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, group]) => group);
}

/** Returns the tree that has all of these subtrees under its root, with those of one function added together. */
function mergeDown(tops: CallNode[]): CallNode {
  const root = { ...newNode(), total: sumOf(tops, "total"), base: sumOf(tops, "base"), width: sumOf(tops, "width") };
  for (let pending = [{ parent: root, nodes: tops }], next; (next = pending.pop());) {
    for (const group of byFunction(next.nodes, (node) => node)) {
      const merged = addChild(next.parent, group[0].func);
      for (const member of ["self", "total", "base", "width"] as const) merged[member] = sumOf(group, member);
      pending.push({ parent: merged, nodes: group.flatMap(({ children }) => children) });
    }
  }
  return root;
}

interface Climber {
  node: CallNode;
  value: number;
}

/** Returns the tree that starts at these nodes, each with its value, and goes on to their callers. */
function mergeUp(starts: Climber[]): CallNode {
  const addUp = (node: CallNode, climbers: Climber[]) => {
    for (const { node: source, value } of climbers) {
      node.total += value;
      node.width += Math.abs(value);
      if (source.depth === 1 && node.parent) node.self += value;
    }
    return node;
  };
  const root = addUp(newNode(), starts);
  for (let pending = [{ parent: root, climbers: starts }], next; (next = pending.pop());) {
    for (const group of byFunction(next.climbers, ({ node }) => node)) {
      const merged = addUp(addChild(next.parent, group[0].node.func), group);
      const climbers = group.flatMap(({ node, value }) => (node.parent?.parent ? [{ node: node.parent, value }] : []));
      if (merged.width >= LEAST_INVERTED_SHARE * root.width) pending.push({ parent: merged, climbers });
      else if (climbers.length) addUp(addChild(merged, madeUpFunction(OTHER)), climbers);
    }
  }
  return root;
}

export function invert(root: CallNode): CallNode {
  const starts: Climber[] = [];
  walk(root, (node) => {
    if (node.self) starts.push({ node, value: node.self });
  });
  return mergeUp(starts);
}

export function callersOf(root: CallNode, name: string): CallNode {
  return mergeUp(outermost(root, ({ func }) => func.name === name).map((node) => ({ node, value: node.total })));
}

export function calleesOf(root: CallNode, name: string): CallNode {
  return mergeDown(outermost(root, ({ func }) => func.name === name));
}

/**
 * Returns one tree with the values of both, each multiplied by its factor. A frame is as wide as both sides together,
 * so that code which has gone is seen as well as code which is new. It uses up its arguments.
 */
export function compareTrees(base: CallNode, now: CallNode, factors: { base: number; now: number }): CallNode {
  walk(base, (node) => {
    Object.assign(node, { base: node.total * factors.base, width: node.width * factors.base, total: 0, self: 0 });
  });
  walk(now, (node) => {
    for (const member of ["self", "total", "width"] as const) node[member] *= factors.now;
  });
  return mergeDown([...base.children, ...now.children]);
}
