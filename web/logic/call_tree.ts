// web/logic/call_tree.ts: the tree that a flame graph draws, and the sums over it. Every tree has an added root named
// "all". Stacks can be thousands of frames deep, so nothing here recurses.
import type { Func, FunctionRow, TreeReply } from "./replies";

export interface CallNode {
  func: Func;
  parent: CallNode | null;
  children: CallNode[];
  depth: number;
  /** A hash of the names from the root to here, which finds the same stack in newer data too. */
  address: number;
  self: number;
  total: number;
  /** In a comparison, this is the total of the baseline. */
  base: number;
  /** The width in the graph is like the total, but it sums absolute values, and in a comparison those of both sides. */
  width: number;
}

/** The daemon puts what it has pruned or thinned under this name. */
export const OTHER = "[other]";

export function madeUpFunction(name: string, id = ""): Func {
  return { name, short: name, color: 0, id };
}

const nameHashes = new WeakMap<Func, number>();

/** Hashes a function's name in the manner of FNV-1a, whose 32-bit prime is the multiplier. */
export function nameHash(func: Func): number {
  let hash = nameHashes.get(func);
  if (hash !== undefined) return hash;
  hash = 1;
  for (let i = 0; i < func.name.length; i++) hash = Math.imul(hash ^ func.name.charCodeAt(i), 16777619);
  nameHashes.set(func, hash);
  return hash;
}

/**
 * Sets a node's depth and address from its parent's. An address is a sum with one term for each frame, into which the
 * depth is mixed so that order matters. Released links hold addresses in `zoom`, so the formula must never change.
 */
function place(node: CallNode, parent: CallNode): void {
  node.parent = parent;
  node.depth = parent.depth + 1;
  const mixed = Math.imul(nameHash(node.func) + node.depth, 0x9e3779b1);
  node.address = (parent.address + (Math.imul(mixed ^ (mixed >>> 15), 0x85ebca6b) >>> 0)) >>> 0;
}

export function newNode(func = madeUpFunction("all")): CallNode {
  return { func, parent: null, children: [], depth: 0, address: 0, self: 0, total: 0, base: 0, width: 0 };
}

export function addChild(parent: CallNode, func: Func): CallNode {
  const node = newNode(func);
  place(node, parent);
  parent.children.push(node);
  return node;
}

/** Visits a subtree, each node before its children. It skips the children of a node for which `visit` returns false. */
export function walk(top: CallNode, visit: (node: CallNode) => boolean | void): void {
  for (let pending = [top], node; (node = pending.pop());) {
    if (visit(node) !== false) for (let i = node.children.length; i-- > 0;) pending.push(node.children[i]);
  }
}

export function buildTree({ nodes, functions }: Pick<TreeReply, "nodes" | "functions">): CallNode {
  const all = [newNode()];
  const stack = [all[0]];
  for (let i = 0; i < nodes.length; i += 3) {
    const node = addChild(stack[nodes[i]], functions[nodes[i + 1]]);
    node.total = node.self = nodes[i + 2];
    node.width = Math.abs(node.self);
    all.push((stack[node.depth] = node));
  }
  // Children come after their parent, so a backward pass sums them first.
  for (const { parent, total, width } of all.reverse()) {
    if (!parent) continue;
    parent.total += total;
    parent.width += width;
  }
  return stack[0];
}

/** Returns the nodes from the root down to this one, with both. */
export function lineOf(node: CallNode): CallNode[] {
  const line = [];
  for (let at: CallNode | null = node; at; at = at.parent) line.push(at);
  return line.reverse();
}

/** A path is the ids of the functions from the root on, without their "~", and with dots between them. */
export function pathOf(node: CallNode): string {
  return lineOf(node)
    .slice(1)
    .map(({ func }) => func.id.slice(1))
    .join(".");
}

export function idsOf(path: string): string[] {
  return path ? path.split(".").map((id) => `~${id}`) : [];
}

/** Returns the deepest node of the path that the tree has. */
export function followPath(root: CallNode, path: string): CallNode {
  let node = root;
  for (const id of idsOf(path)) {
    const child = node.children.find(({ func }) => func.id === id);
    if (!child) break;
    node = child;
  }
  return node;
}

/** Returns the node whose address is this text in base 36, or the root if there is none. */
export function findAddress(root: CallNode, text: string): CallNode {
  const address = parseInt(text, 36);
  return outermost(root, (node) => node.address === address)[0] ?? root;
}

/**
 * Makes `subtree`, which is a finer version of the node at `path`, a child of that node's parent in `root`. The parent
 * does not list it, so `root` stays as it is. Callers that pruning has left out of `root` get nameless nodes.
 */
export function graft(root: CallNode, path: string, subtree: CallNode): CallNode {
  const callers = idsOf(path).slice(0, -1);
  let parent = followPath(root, path);
  if (parent.parent && parent.depth > callers.length) parent = parent.parent;
  for (const id of callers.slice(parent.depth)) {
    const { total, base, width } = subtree;
    const caller = { ...newNode(madeUpFunction("…", id)), total, base, width };
    place(caller, parent);
    parent = caller;
  }
  place(subtree, parent);
  walk(subtree, (node) => node.children.forEach((child) => place(child, node)));
  return subtree;
}

/** Lists the nodes below `top` that pass the test, except those below another that does. So no stack counts twice. */
export function outermost(top: CallNode, test: (node: CallNode) => boolean): CallNode[] {
  const found: CallNode[] = [];
  walk(top, (node) => {
    if (node === top || !test(node)) return true;
    found.push(node);
    return false;
  });
  return found;
}

export function sumOf(nodes: CallNode[], member: "self" | "total" | "base" | "width"): number {
  return nodes.reduce((sum, node) => sum + node[member], 0);
}

/** Returns how much of a subtree's width has been cut short. */
export function prunedWidth(top: CallNode): number {
  return sumOf(
    outermost(top, ({ func }) => func.name === OTHER),
    "width",
  );
}

/** Returns the self and cumulative value of each function. A recursive function counts once for each stack. */
export function functionRows(root: CallNode): FunctionRow[] {
  const rows = new Map<string, FunctionRow & { counted?: CallNode }>();
  const stack: CallNode[] = [];
  walk(root, (node) => {
    stack[node.depth] = node;
    if (node === root) return;
    const row = rows.get(node.func.name) ?? { name: node.func.name, self: 0, cum: 0 };
    rows.set(row.name, row);
    row.self += node.self;
    if (row.counted && row.counted.depth < node.depth && stack[row.counted.depth] === row.counted) return;
    row.cum += node.total;
    row.counted = node;
  });
  return [...rows.values()].map(({ name, self, cum }) => ({ name, self, cum }));
}
