// web/logic/search.ts: finds the frames of a flame graph whose names contain a text.
import { type CallNode, outermost, walk } from "./call_tree";
import { searchTest } from "./filters";

export interface Search {
  isMatch: (node: CallNode) => boolean;
  /** These are all the frames that match, with the widest first. */
  matches: CallNode[];
  /** These are the matches that are under no other. Their sum counts no stack twice. */
  outermost: CallNode[];
  /** These are the matches and all their callers. */
  leading: Set<CallNode>;
}

/** `zoomed` may be a finer version of a subtree of `root`, and is then searched in its place. Blank text gives null. */
export function searchTree(root: CallNode, zoomed: CallNode, text: string): Search | null {
  if (!text.trim()) return null;
  const test = searchTest(text);
  const verdicts = new Map<string, boolean>();
  const isMatch = ({ parent, func: { name } }: CallNode) => {
    if (!verdicts.has(name)) verdicts.set(name, test(name));
    return parent !== null && verdicts.get(name) === true;
  };

  const matches: CallNode[] = [];
  const leading = new Set<CallNode>();
  const collect = (node: CallNode) => {
    if (!isMatch(node)) return;
    matches.push(node);
    for (let at: CallNode | null = node; at && !leading.has(at); at = at.parent) leading.add(at);
  };
  walk(root, (node) => !(node.depth === zoomed.depth && node.address === zoomed.address) && collect(node));
  walk(zoomed, collect);
  return { isMatch, leading, outermost: outermost(root, isMatch), matches: matches.sort((a, b) => b.width - a.width) };
}
