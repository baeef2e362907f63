// web/views/profile.tsx: the Profile view, which shows one selection over time and as a flame graph.
import { apiUrl, type Parameters, query, rangeParameters } from "../api";
import { Explorer, type ProfileSource } from "../components/explorer";
import type { Graph } from "../components/graph_panel";
import { Awaited, Empty, Warnings } from "../components/notices";
import { type Download, Downloads } from "../components/sharing";
import { keyWith, type LoadKey, useLoad } from "../loading";
import { seriesOf } from "../logic/catalog";
import { displayUnit, formatRange, formatValue } from "../logic/format";
import { warningsOf } from "../logic/messages";
import type { LineRow, TreeReply } from "../logic/replies";
import { extentOf, overlap } from "../logic/times";
import { type Page, selectionOf } from "../page";
import { ALL_TIME, changeState, type State } from "../state";
import { Timeline } from "./timeline";
import { loadTree, MAX_NODES } from "./trees";

const NEIGHBOUR_NODES = "16384";
const MAX_LINES = "100";
// The graph gets a warning if pruning can have made a frame too narrow by this share of the total.
const NOTABLE_ERROR_SHARE = 0.002;

/** All that is asked later about a profile uses the parameters that it was loaded with, and so has the same samples. */
interface LoadedProfile {
  parameters: Parameters;
  reply: TreeReply;
  graph: Graph;
  source: ProfileSource;
}

async function loadGraph(
  parameters: Parameters,
  extra: Parameters,
  signal: AbortSignal,
): Promise<{ reply: TreeReply; graph: Graph }> {
  const { reply, root } = await loadTree({ ...parameters, ...extra }, signal);
  const loadSubtree = async (ids: string[], signal: AbortSignal) =>
    (await loadTree({ ...parameters, path: ids.join(";") }, signal)).root;
  return { reply, graph: { root, loadSubtree: reply.pruned ? loadSubtree : undefined } };
}

async function loadProfile(parameters: Parameters, key: LoadKey, signal: AbortSignal): Promise<LoadedProfile> {
  const source: ProfileSource = {
    key,
    loadInverted: async (signal) => (await loadGraph({ ...parameters, inverted: "true" }, {}, signal)).graph,
    async loadNeighbours(name, signal) {
      const load = (inverted: string) =>
        loadTree({ ...parameters, function: name, inverted, max_nodes: NEIGHBOUR_NODES }, signal);
      const [callers, callees] = await Promise.all([load("true"), load("")]);
      return { callers: callers.root, callees: callees.root };
    },
    async loadLines(name, signal) {
      const lines = { ...parameters, function: name, by: "line", sort: "cum", limit: MAX_LINES };
      return (await query<{ rows: LineRow[] }>("top", lines, signal)).rows;
    },
  };
  return { parameters, source, ...(await loadGraph(parameters, { table: "true" }, signal)) };
}

function downloadsOf({ parameters, reply }: LoadedProfile, state: State): Download[] {
  const unit = displayUnit(reply.total, reply.unit).name;
  // A selection that had to be pruned is too large to list in full.
  const max_nodes = reply.pruned ? MAX_NODES : "";
  const shape = {
    inverted: state.graph === "inverted" ? "true" : "",
    function: state.graph === "neighbours" ? state.function : "",
  };
  const download = (title: string, route: string, extension: string, more: Parameters) => ({
    title,
    url: apiUrl(route, { ...parameters, ...more }),
    file: `${state.service || "all"}-${reply.event}.${extension}`,
  });
  return [
    download("Flame graph (HTML)", "flame", "html", { format: "html", unit, ...shape }),
    download("Functions (CSV)", "top", "csv", { format: "csv", unit }),
    download("Call graph (DOT)", "graph", "dot", { format: "dot", unit }),
    // The tools that read these two formats need whole numbers, so times are in nanoseconds.
    download("Stacks (folded)", "folded", "folded", { max_nodes, ...shape }),
    download("Profile (pprof)", "export", "pb.gz", { max_nodes }),
  ];
}

/** Says why nothing matches the selection, and offers what to try instead. */
export function NoSamples({ page: { state, catalog, range } }: { page: Page }) {
  const series = seriesOf(catalog, state.service, state.event);
  const extent = extentOf(series);
  const noFilters = { select: "", focus: "", ignore: "", skip_idle: "" };
  if (!series.length) return <Empty>This database has no such service or event. Choose another above.</Empty>;
  if (overlap(extent, range) && Object.keys(noFilters).some((key) => state[key as keyof State])) {
    return (
      <Empty>
        No samples in this range pass the filters.{" "}
        <button onClick={() => changeState(noFilters)}>Remove the filters</button>
      </Empty>
    );
  }
  return (
    <Empty>
      This range has no samples. There is {state.event} data from {formatRange(extent)}.{" "}
      <button onClick={() => changeState(ALL_TIME)}>Show all of it</button>
    </Empty>
  );
}

function warningsOfTree({ note, max_error, total, unit }: TreeReply): string[] {
  const pruning =
    `This selection has very many small frames, so one can be drawn up to ${formatValue(max_error, unit)} ` +
    "too narrow. The table is exact.";
  return [...warningsOf(note), ...(max_error > NOTABLE_ERROR_SHARE * Math.abs(total) ? [pruning] : [])];
}

export function Profile({ page }: { page: Page }) {
  const { state, range } = page;
  const key = keyWith(page.key, selectionOf(state));
  const profile = useLoad(key, (signal) =>
    loadProfile({ ...selectionOf(state), ...rangeParameters(range) }, key, signal),
  );
  const warnings = profile.data ? warningsOfTree(profile.data.reply) : [];

  function content(loaded: LoadedProfile) {
    const { reply, graph, source } = loaded;
    const hasSamples = reply.nodes.length > 0;
    return (
      <>
        {hasSamples && (
          <div class="heading">
            <div>
              <h2 id="headline">{reply.headline}</h2>{" "}
              <span id="shown-range" class="muted">
                {formatRange(reply)}
              </span>
            </div>
            <Downloads downloads={downloadsOf(loaded, state)} />
          </div>
        )}
        <Warnings warnings={warnings} gaps={reply.gaps} remarks={reply.remarks} />
        {hasSamples ? (
          <Explorer state={state} profile={reply} graph={graph} source={source} />
        ) : (
          <NoSamples page={page} />
        )}
      </>
    );
  }

  return (
    <>
      {!(profile.error && !profile.data) && <Timeline page={page} known={warnings} isIdle={Boolean(profile.data)} />}
      <Awaited loaded={profile} onRetry={page.refresh} class="fill">
        {content}
      </Awaited>
    </>
  );
}
