// web/app.tsx: the entry point of the web UI. It shows the header and the controls, turns the range in the URL into
// fixed times, and hands the rest to the view that the URL asks for.
//
// Preact updates the document in place, so focus, typed text and scroll positions outlast each refresh of the data.
// Text from outside, such as a function's name, only ever becomes a text node or a property, so it cannot inject
// markup.
import { render } from "preact";
import { useCallback, useLayoutEffect, useRef, useState } from "preact/hooks";
import { pageUrl } from "./api";
import { Banners, Liveness } from "./components/liveness";
import { Failure, Loading } from "./components/notices";
import { RangePicker } from "./components/range_picker";
import { SelectionBar } from "./components/selection_bar";
import { CopyLink } from "./components/sharing";
import { type Status, useStatus, useTicks } from "./live";
import { seriesOf, usualEvent } from "./logic/catalog";
import { zoneName } from "./logic/format";
import type { Range, Series } from "./logic/replies";
import { DEFAULT_LAST, extentOf, fixedChoice, isRelative, parseDuration, resolveRange } from "./logic/times";
import type { Page } from "./page";
import { type Changes, changeState, linkTo, NO_ZOOM, pick, type State, TIME_KEYS, useUrlState } from "./state";
import { startTheme, switchTheme } from "./theme";
import { NoProfiles } from "./views/first_steps";
import { type View, viewOf, VIEWS } from "./views/registry";

// Data can arrive this long after its time, so a fixed range that ended more recently is still refreshed.
const LATE_DATA_SECONDS = 60;

/**
 * Returns what the URL leaves out: the view, the service with the newest data, its usual event, and a range with data.
 */
function defaultsFor(state: State, view: View, catalog: Series[], now: number): Changes {
  const changes: Changes = state.view === view.name ? {} : { view: view.name };
  if (!catalog.length) return changes;
  const newest = catalog.reduce((best, each) => (each.to > best.to ? each : best));
  if (!state.from && !state.to && !state.last)
    changes.last = newest.to < now - parseDuration(DEFAULT_LAST) ? "all" : DEFAULT_LAST;
  if (view.hasSelection && !state.event) {
    changes.service = state.service || newest.service;
    changes.event = usualEvent(seriesOf(catalog, changes.service));
  }
  return changes;
}

interface Fixed {
  identity: string;
  moment: number;
  /** This is the end of the newest data at that moment. */
  newest: number;
  range: Range;
  error?: Error;
}

/** Works out the fixed times of the range. They stay as they are until `identity` changes. */
function useFixedRange(identity: string, state: State, series: Series[], now: number): Fixed {
  const fixed = useRef<Fixed>();
  if (fixed.current?.identity !== identity) {
    const usual = { from: now - parseDuration(DEFAULT_LAST), to: now };
    const extent = extentOf(series);
    fixed.current = { identity, moment: now, newest: extent.to, range: usual };
    try {
      fixed.current.range = resolveRange(state, now, series.length ? extent : usual);
    } catch (error) {
      fixed.current.error = error as Error;
    }
  }
  return fixed.current;
}

type Known = Status & Required<Pick<Status, "catalog" | "daemon" | "targets">>;

function Screen({ state, view, status }: { state: State; view: View; status: Known }) {
  const { catalog, daemon, targets, now, refresh } = status;
  const [ticks, setTicks] = useState(0);
  const [isPaused, setIsPaused] = useState(false);
  const tick = useCallback(() => setTicks((count) => count + 1), []);

  const series = seriesOf(catalog, view.hasSelection ? state.service : "");
  const subject = JSON.stringify([pick(state, TIME_KEYS), state.last === "all" && view.hasSelection && state.service]);
  // A range also moves on when the user refreshes, and when the daemon is back, unless it is paused.
  const followedEpoch = useRef(status.epoch);
  if (!isPaused) followedEpoch.current = status.epoch;
  const identity = `${subject} ${ticks} ${followedEpoch.current} ${catalog.length > 0}`;
  const fixed = useFixedRange(identity, state, series, Math.ceil(now()));
  const { range, moment } = fixed;
  const follows = !view.hasRange || isRelative(state) || range.to > moment - LATE_DATA_SECONDS;
  const isLive = follows && !isPaused && !status.failure;
  useTicks(view.hasRange && isLive && targets.collecting, range.to - range.from, tick);

  const key = { subject, version: `${range.from} ${range.to} ${ticks} ${status.epoch}` };
  const page: Page = { state, range, moment, key, catalog, daemon, targets, isOnline: !status.failure, now, refresh };
  const hasData = catalog.length > 0 || !view.hasSelection;

  function pause(isNowPaused: boolean) {
    setIsPaused(isNowPaused);
    if (!isNowPaused) tick();
  }

  return (
    <>
      <div class="row toolbar">
        {view.hasRange && catalog.length > 0 && (
          <RangePicker choice={pick(state, ["from", "to", "last"])} range={range} now={now} onChoose={changeState} />
        )}
        {view.hasRange && view.name !== "explain" && catalog.length > 0 && (
          <button
            id="explain"
            title="Say what stands out in this range, across all services and events"
            onClick={() => changeState({ ...NO_ZOOM, view: "explain" })}
          >
            Explain
          </button>
        )}
        <CopyLink
          makeLink={() =>
            pageUrl() + linkTo({ ...state, ...(view.hasRange && fixedChoice(range)), ...view.fixedTimes?.(page) })
          }
        />
        <Liveness
          status={status}
          newest={extentOf(series).to}
          newestShown={follows && view.hasRange ? fixed.newest : undefined}
          follows={follows}
          isPaused={isPaused}
          onPause={view.hasRange ? pause : undefined}
        />
      </div>
      {view.hasSelection && hasData && <SelectionBar page={page} />}
      {!hasData ? (
        <NoProfiles page={page} />
      ) : fixed.error && view.hasRange ? (
        <Failure error={fixed.error} />
      ) : (
        <view.Content page={page} />
      )}
    </>
  );
}

function App() {
  const given = useUrlState();
  const view = viewOf(given);
  const status = useStatus();
  const { catalog, daemon, targets } = status;
  const defaults = defaultsFor(given, view, daemon ? (catalog ?? []) : [], status.now());
  const state = { ...given, ...defaults };

  useLayoutEffect(() => {
    if (Object.keys(defaults).length) changeState(defaults, false);
    document.title = [...(view.hasSelection ? [state.service, state.event] : []), view.title, "Stackwell"]
      .filter(Boolean)
      .join(" · ");
  });

  return (
    <>
      <header class="row">
        <h1>Stackwell</h1>
        <nav>
          {VIEWS.map(({ name, title }) => (
            <a
              key={name}
              href={linkTo({ ...state, ...(name !== view.name && NO_ZOOM), view: name })}
              aria-current={name === view.name ? "page" : undefined}
            >
              {title}
            </a>
          ))}
        </nav>
        <span class="push muted zone">Times in {zoneName()}</span>
        <button id="theme" aria-label="Switch between light and dark" title="Light or dark" onClick={switchTheme}>
          ◐
        </button>
      </header>
      <main>
        <Banners status={status} />
        {catalog && daemon && targets ? (
          <Screen state={state} view={view} status={{ ...status, catalog, daemon, targets }} />
        ) : (
          !status.failure && !status.listFailure && <Loading />
        )}
      </main>
    </>
  );
}

startTheme(localStorage.getItem("theme") ?? "");
render(<App />, document.getElementById("page") as HTMLElement);
