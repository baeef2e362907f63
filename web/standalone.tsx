// web/standalone.tsx: the entry point of the self-contained HTML file that `stackwell flame` writes. It reads the
// profile from JSON that is embedded in the file, and shows it with all that qualifies it.
import { render } from "preact";
import { Explorer, type ProfileSource } from "./components/explorer";
import { Empty, Warnings } from "./components/notices";
import { buildTree } from "./logic/call_tree";
import { namesOf } from "./logic/filters";
import { plainWords, splitNote } from "./logic/messages";
import type { TreeReply } from "./logic/replies";
import { invert } from "./logic/reshape";
import { useUrlState } from "./state";
import { startTheme } from "./theme";

const FILTER_TITLES: Record<string, string> = {
  select: "Only",
  focus: "Focus on",
  ignore: "Ignore",
  hide: "Hide",
  function: "Starting at",
  path: "Only under",
  skip_runtime: "Without the runtime's frames",
  skip_idle: "Without idle threads",
};

const profile: TreeReply = JSON.parse(document.getElementById("profile")?.textContent ?? "");
const graph = { root: buildTree(profile) };
const source: ProfileSource = {
  key: { subject: "", version: "" },
  loadInverted: profile.inverted ? undefined : async () => ({ root: invert(graph.root) }),
};

function describeFilter([name, value]: [string, string]): string {
  return name.startsWith("skip_")
    ? FILTER_TITLES[name]
    : `${FILTER_TITLES[name]} ${namesOf(value)?.join(", ") ?? value}`;
}

function File() {
  const state = useUrlState();
  return (
    <main>
      <h1>{profile.title}</h1>
      <div class="row">
        <h2 id="headline">{profile.headline}</h2>
        {Object.entries(profile.filters).map((filter) => (
          <span class="chip">
            <span>{describeFilter(filter)}</span>
          </span>
        ))}
      </div>
      <Warnings warnings={splitNote(profile.note).map(plainWords)} gaps={profile.gaps} remarks={profile.remarks} />
      {profile.nodes.length ? (
        <Explorer state={state} profile={profile} graph={graph} source={source} />
      ) : (
        <Empty>Nothing was selected.</Empty>
      )}
    </main>
  );
}

document.title = `${profile.title} · Stackwell`;
startTheme();
render(<File />, document.getElementById("page") as HTMLElement);
