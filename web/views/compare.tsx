// web/views/compare.tsx: the Compare view, which compares a selection with a baseline. The daemon's `diff` gives the
// rates and judges their changes. The flame graph is made of the two sides' trees, scaled to those rates.
import { apiUrl, type Parameters, query, rangeParameters } from "../api";
import type { Graph } from "../components/graph_panel";
import { type Choice, Switch } from "../components/inputs";
import { Awaited, Empty, Failure, Warnings } from "../components/notices";
import { Downloads } from "../components/sharing";
import { keyWith, type LoadKey, useLoad } from "../loading";
import { seriesOf } from "../logic/catalog";
import { halvesOf, overlapWarning, resolveSides, type Side, type Sides } from "../logic/comparison";
import { formatRange } from "../logic/format";
import type { DiffReply, Range } from "../logic/replies";
import { compareTrees } from "../logic/reshape";
import { extentOf, fixedChoice, overlap, timeText } from "../logic/times";
import { type Page, selectionOf } from "../page";
import { type Changes, changeState, pick } from "../state";
import { CompareResult, Headline } from "./compare_result";
import { fixedBase, SidePanels } from "./compare_sides";
import { NoSamples } from "./profile";
import { loadTree } from "./trees";

const COMPARE_BY: Choice[] = [
  ["", "By rate"],
  ["share", "By share"],
];

type Comparison =
  | { emptySide: "base" | "now" }
  | { emptySide?: undefined; diff: DiffReply; graph: Graph; key: LoadKey; parameters: Parameters };

function sidesOf({ state, range, moment }: Page): Sides | Error {
  try {
    return resolveSides(state, range, moment);
  } catch (error) {
    return error as Error;
  }
}

function fixedRanges(base: Range, now: Range): Changes {
  return { ...fixedChoice(now), ...fixedBase(base) };
}

/** A baseline that is relative to the selection stays so in a link, as that fixes it too. */
export function fixedSides(page: Page): Changes {
  const sides = sidesOf(page);
  return sides instanceof Error || !["halves", "custom"].includes(sides.timing)
    ? {}
    : fixedRanges(sides.base.range, sides.now.range);
}

async function loadComparison(
  { state }: Page,
  { base, now }: Sides,
  key: LoadKey,
  signal: AbortSignal,
): Promise<Comparison> {
  const parametersOf = ({ service, select, range }: Side) => ({
    ...selectionOf(state),
    service,
    select,
    ...rangeParameters(range),
  });
  const loadTrees = (more: Parameters, signal: AbortSignal) =>
    Promise.all([base, now].map((side) => loadTree({ ...parametersOf(side), ...more }, signal)));
  const trees = await loadTrees({}, signal);
  const [baseTree, nowTree] = trees;
  // A side that was observed and has no samples has a rate of 0, which can be compared. It has no shares, though.
  const isEmpty = ({ reply }: typeof nowTree) =>
    !reply.nodes.length && (!reply.observed_seconds || state.by === "share");
  if (trees.some(isEmpty)) return { emptySide: isEmpty(nowTree) ? "now" : "base" };

  const parameters = {
    ...parametersOf(now),
    ...pick(state, ["base_service", "base_select"]),
    base_from: timeText(base.range.from),
    base_to: timeText(base.range.to),
    by_share: state.by === "share" ? "true" : "",
  };
  const diff = await query<DiffReply>("diff", parameters, signal);
  const factors = {
    base: diff.total.base / (baseTree.reply.total || 1),
    now: diff.total.now / (nowTree.reply.total || 1),
  };
  const merge = ([base, now]: typeof trees) => compareTrees(base.root, now.root, factors);
  const loadSubtree = async (ids: string[], signal: AbortSignal) =>
    merge(await loadTrees({ path: ids.join(";") }, signal));
  return {
    diff,
    key,
    parameters,
    graph: { root: merge(trees), loadSubtree: trees.some(({ reply }) => reply.pruned) ? loadSubtree : undefined },
  };
}

function NoBaseline({ page: { state, catalog }, sides: { base, now } }: { page: Page; sides: Sides }) {
  const extent = extentOf(seriesOf(catalog, now.service, state.event));
  const withData = { from: Math.max(extent.from, now.range.from), to: Math.min(extent.to, now.range.to) };
  return (
    <Empty>
      The baseline has no {state.event} data from {formatRange(base.range)}. Choose another above.{" "}
      {!state.base_service && !state.base_select && overlap(extent, now.range) > 2 && (
        <button id="halve" onClick={() => changeState(fixedRanges(...halvesOf(withData)))}>
          Compare the two halves of the selection
        </button>
      )}
    </Empty>
  );
}

export function Compare({ page }: { page: Page }) {
  const { state } = page;
  const sides = sidesOf(page);
  const key = keyWith(page.key, selectionOf(state), pick(state, ["base_service", "base_select", "by"]));
  const comparison = useLoad(key, sides instanceof Error ? null : (signal) => loadComparison(page, sides, key, signal));
  if (sides instanceof Error) return <Failure error={sides} />;

  const { data } = comparison;
  const result = data && !data.emptySide ? data : undefined;
  const csv = (parameters: Parameters) => ({
    title: "Changes (CSV)",
    url: apiUrl("diff", { ...parameters, format: "csv" }),
    file: `${state.service || "all"}-${state.event}-changes.csv`,
  });
  return (
    <>
      <SidePanels page={page} sides={sides} diff={result?.diff} />
      <Warnings warnings={[overlapWarning(sides)]} />
      <div class="row">
        <Switch
          id="by"
          title="What to compare"
          choices={COMPARE_BY}
          chosen={state.by}
          onChoose={(by) => changeState({ by })}
        />
        {result && <Headline diff={result.diff} />}
        <span class="push">{result && <Downloads downloads={[csv(result.parameters)]} />}</span>
      </div>
      <Awaited loaded={comparison} onRetry={page.refresh} class="fill">
        {(loaded) => {
          if (!loaded.emptySide)
            return <CompareResult state={state} diff={loaded.diff} graph={loaded.graph} loadKey={loaded.key} />;
          return loaded.emptySide === "now" ? <NoSamples page={page} /> : <NoBaseline page={page} sides={sides} />;
        }}
      </Awaited>
    </>
  );
}
