// web/views/trees.ts: asks the daemon for the pruned call trees of a selection.
import { type Parameters, query } from "../api";
import { buildTree, type CallNode } from "../logic/call_tree";
import type { TreeReply } from "../logic/replies";

/** The daemon makes a tree of this many frames quickly, whatever the range, from the overviews that it has stored. */
export const MAX_NODES = "65536";

export interface Tree {
  reply: TreeReply;
  root: CallNode;
}

export async function loadTree(parameters: Parameters, signal: AbortSignal): Promise<Tree> {
  const reply = await query<TreeReply>("tree", { max_nodes: MAX_NODES, ...parameters }, signal);
  return { reply, root: buildTree(reply) };
}
