// Call trees: their sums, their other shapes, and their layout as a flame graph.
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  buildTree,
  findAddress,
  followPath,
  functionRows,
  graft,
  lineOf,
  pathOf,
  walk,
} from "../../web/logic/call_tree";
import { layOut, neighbourOf } from "../../web/logic/flame_layout";
import { calleesOf, callersOf, compareTrees, invert } from "../../web/logic/reshape";
import { searchTree } from "../../web/logic/search";

/** Builds a tree as the API would send it. A caller's own stack must come before those of its callees. */
function treeOf(stacks) {
  const [functions, nodes] = [[], []];
  let previous = [];
  for (const [stack, value] of Object.entries(stacks)) {
    const names = stack.split(";");
    for (let depth = names.findIndex((name, i) => name !== previous[i]); depth < names.length; depth++) {
      functions.push({ name: names[depth], short: names[depth], color: 0, id: `~${names[depth]}` });
      nodes.push(depth, functions.length - 1, depth === names.length - 1 ? value : 0);
    }
    previous = names;
  }
  return buildTree({ nodes, functions });
}

function totalsOf(root, member = "total") {
  const totals = {};
  walk(root, (node) => {
    totals[
      lineOf(node)
        .slice(1)
        .map(({ func }) => func.name)
        .join(";")
    ] = node[member];
  });
  return totals;
}

const usual = () => treeOf({ "main;parse;rec;rec": 60, "main;render": 5, "main;render;rec": 20 });
const chain = (prefix, count) => Array.from({ length: count }, (_, n) => prefix + n).join(";");

function boxesOf(zoomed, rules = {}) {
  const rows = layOut(zoomed, { width: 100, canFold: () => true, pinned: new Set(), ...rules });
  const nameOf = ({ kind, nodes }) => (kind === "frame" ? nodes[0].func.name : `${kind} of ${nodes.length}`);
  return rows.map((row) => row.map((box) => `${nameOf(box)} ${Math.round(box.x)}+${Math.round(box.width)}`).join(", "));
}

test("a recursive function counts once for each stack", () => {
  const rows = Object.fromEntries(functionRows(usual()).map(({ name, self, cum }) => [name, [self, cum]]));
  assert.deepEqual(rows, { main: [0, 85], parse: [0, 60], rec: [80, 80], render: [5, 25] });
});

test("negative values cancel in a total, and not in a width", () => {
  const { total, width } = treeOf({ "main;a": 5, "main;b": -3 });
  assert.deepEqual([total, width], [2, 8]);
});

test("a stack of 20,000 frames overflows nothing", () => {
  const root = treeOf({ [chain("f", 20000)]: 1 });
  assert.equal(functionRows(root).length, 20000);
  assert.deepEqual([invert(root).total, calleesOf(root, "f1").total], [1, 1]);
  assert.equal(boxesOf(root, { canFold: () => false }).length, 20001);
});

test("a frame's address in a link from the first release still finds that frame", () => {
  assert.equal(pathOf(findAddress(usual(), "hv2s4b")), "main.render");
});

test("a tree is inverted, or cut at a function's outermost calls", () => {
  assert.deepEqual(totalsOf(invert(usual())), {
    ...{ "": 85, rec: 80, "rec;rec": 60, "rec;rec;parse": 60, "rec;rec;parse;main": 60 },
    ...{ "rec;render": 20, "rec;render;main": 20, render: 5, "render;main": 5 },
  });
  assert.deepEqual(totalsOf(calleesOf(usual(), "rec")), { "": 80, rec: 80, "rec;rec": 60 });
  assert.deepEqual(totalsOf(callersOf(usual(), "render")), { "": 25, render: 25, "render;main": 25 });
});

test("a comparison has the frames of both sides, each at its own scale", () => {
  const root = compareTrees(treeOf({ "main;old": 10, "main;same": 10 }), treeOf({ "main;new": 60, "main;same": 20 }), {
    base: 1,
    now: 0.5,
  });
  assert.deepEqual(totalsOf(root, "base"), { "": 20, main: 20, "main;new": 0, "main;old": 10, "main;same": 10 });
  assert.deepEqual(totalsOf(root), { "": 40, main: 40, "main;new": 30, "main;old": 0, "main;same": 10 });
  assert.equal(root.width, 60);
});

test("a finer subtree keeps its path and its address, even under callers that were pruned", () => {
  const root = usual();
  const finer = graft(root, "main.render", treeOf({ "render;tiny": 1 }).children[0]);
  assert.deepEqual(
    [finer.address, pathOf(finer.children[0])],
    [followPath(root, "main.render").address, "main.render.tiny"],
  );
  assert.equal(pathOf(graft(root, "main.lost.x", treeOf({ x: 1 }).children[0])), "main.lost.x");
  assert.deepEqual(totalsOf(root), totalsOf(usual()));
  assert.deepEqual(searchTree(root, finer, "TIN").matches, finer.children);
});

test("a search lists every match by width, and sums no stack twice", () => {
  const root = usual();
  const { matches, outermost } = searchTree(root, root, " rec ");
  assert.deepEqual(matches.map(pathOf), ["main.parse.rec", "main.parse.rec.rec", "main.render.rec"]);
  assert.deepEqual(
    outermost.map(({ total }) => total),
    [60, 20],
  );
  assert.equal(searchTree(root, root, " "), null);
});

test("narrow and pruned callees become one box, unless a search points at one", () => {
  const narrow = Object.fromEntries(Array.from({ length: 300 }, (_, n) => [`main;f${n}`, 1]));
  const root = treeOf({ main: 100, "main;[other]": 100, ...narrow, "main;wide": 500 });
  assert.deepEqual(boxesOf(root), ["all 0+100", "main 0+100", "wide 0+50, rest of 301 50+40"]);
  const pinned = new Set([followPath(root, "main.f7").address]);
  assert.equal(boxesOf(root, { pinned })[2], "f7 0+0, wide 0+50, rest of 300 50+40");
});

test("a framework's chain folds between its ends, and keeps what branches off it", () => {
  const frames = chain("java.f", 8).split(";");
  const root = treeOf({ [`${frames.slice(0, 3).join(";")};log`]: 10, [`${frames.join(";")};app;work`]: 90 });
  const above = ["all 0+100", "java.f0 0+100", "fold of 6 0+100"];
  assert.deepEqual(boxesOf(root), [...above, "log 0+10, java.f7 10+90", "app 10+90", "work 10+90"]);
  const { matches } = searchTree(root, root, "work");
  assert.deepEqual(boxesOf(matches[0]), [...above, "java.f7 0+100", "app 0+100", "work 0+100"]);
  assert.equal(boxesOf(root, { canFold: () => false }).length, 11);
  assert.equal(boxesOf(treeOf({ [chain("java.f", 6)]: 1 })).length, 7);
});

test("a long trunk folds whatever its names, and a branch does not", () => {
  assert.deepEqual(boxesOf(treeOf({ [chain("f", 30)]: 1 })).slice(1, 4), ["f0 0+100", "fold of 25 0+100", "f26 0+100"]);
  assert.equal(boxesOf(treeOf({ [`main;${chain("f", 30)}`]: 1, "main;other": 2 })).length, 32);
});

test("the arrow keys go to the widest callee, and stop at the edges", () => {
  const rows = layOut(treeOf({ "main;a": 1, "main;b": 2 }), { width: 100, canFold: () => false, pinned: new Set() });
  const widest = neighbourOf(rows, rows[1][0], "callee");
  assert.deepEqual(
    [widest, neighbourOf(rows, widest, "right"), neighbourOf(rows, widest, "left")],
    [rows[2][1], undefined, rows[2][0]],
  );
});
