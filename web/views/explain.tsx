// web/views/explain.tsx: the Explain view, which lists what stands out in the range across all services. The daemon's
// `explain` finds that and puts it into words. The view adds the links that show each finding.
import { useState } from "preact/hooks";
import { type Choice, Picker } from "../components/inputs";
import { Awaited, Empty } from "../components/notices";
import { showsWaiting } from "../logic/catalog";
import { formatSelector } from "../logic/filters";
import { formatCount, formatRange } from "../logic/format";
import type { ExplainReply, Finding } from "../logic/replies";
import { fixedChoice } from "../logic/times";
import { type Page, useReport } from "../page";
import { type Changes, changeState, linkTo } from "../state";
import { fixedBase } from "./compare_sides";

const BASELINES: Choice[] = [
  ["", "the time before"],
  ["1d", "a day earlier"],
  ["7d", "a week earlier"],
];

/** Returns the state that selects a finding's samples. A metric is charted beside any event of its service. */
function selectionFor({ kind, service, instance, event, function: name, attributes }: Finding): Changes {
  const hasStacks = kind === "function" || kind === "everything";
  return {
    service,
    event: (hasStacks && event) || "",
    select: instance ? formatSelector([{ key: "instance", operator: "=", value: instance }]) : "",
    function: name ?? "",
    search: name ?? "",
    group_by: ["class", "peer", "path"].find((key) => attributes[key]) ?? "",
    skip_idle: hasStacks && event !== "goroutine" && showsWaiting(event ?? "") ? "true" : "",
  };
}

function Links({ finding, reply }: { finding: Finding; reply: ExplainReply }) {
  const selection = selectionFor(finding);
  // The profile's chart also shows the baseline if that is just before the range, so that the change can be seen.
  const shown = { from: reply.base.to === reply.from ? reply.base.from : reply.from, to: reply.to };
  // One instance may be new, or may always have differed, so the baseline has all instances.
  const baseline = { ...fixedBase(reply.base), base_select: selection.select && "{}" };
  return (
    <span class="links">
      <a href={linkTo({ view: "profile", ...selection, ...fixedChoice(shown) })}>Profile</a>
      {selection.event && (
        <a href={linkTo({ view: "diff", ...selection, ...fixedChoice(finding), ...baseline })}>Compare</a>
      )}
    </span>
  );
}

function Findings({ reply }: { reply: ExplainReply }) {
  const { findings } = reply;
  const item = (finding: Finding) => (
    <p>
      <span class="summary">{finding.summary}</span> <Links finding={finding} reply={reply} />
    </p>
  );
  if (!findings.length) return <Empty>{reply.services ? reply.summary : "This range has no data."}</Empty>;
  return (
    <ol id="findings">
      {findings.map(
        (finding, index) =>
          finding.related_to === null && (
            <li>
              {item(finding)}
              <div class="related">{findings.filter(({ related_to }) => related_to === index).map(item)}</div>
            </li>
          ),
      )}
    </ol>
  );
}

export function Explain({ page }: { page: Page }) {
  const [showsAll, setShowsAll] = useState(false);
  const shift = BASELINES.find(([value]) => value === page.state.base_shift)?.[0] ?? "";
  const explanation = useReport<ExplainReply>(page, "explain", { base_shift: shift, limit: showsAll ? "0" : "" });
  return (
    <div class="explanation">
      <Picker
        id="base_shift"
        title="Compare with"
        choices={BASELINES}
        chosen={shift}
        onChoose={(base_shift) => changeState({ base_shift, base_from: "", base_to: "" })}
      />
      <Awaited loaded={explanation} onRetry={page.refresh}>
        {(reply) => (
          <>
            <p class="muted">
              {formatCount(reply.services, "service")}, compared with {formatRange(reply.base)}
            </p>
            <Findings reply={reply} />
            {reply.omitted > 0 && (
              <button class="more" onClick={() => setShowsAll(true)}>
                Show {formatCount(reply.omitted, "smaller finding")}
              </button>
            )}
            {reply.services > 0 && reply.not_seen.length > 0 && (
              <section id="not-seen" class="muted">
                <h2>What could not be seen</h2>
                {reply.not_seen.map((note) => (
                  <p>{note}</p>
                ))}
              </section>
            )}
          </>
        )}
      </Awaited>
    </div>
  );
}
