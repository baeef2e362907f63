// web/views/overview.tsx: the Overview, which is the first screen. It lists what is not being collected, and each
// service with its CPU and its memory over the range.
//
// Each service is asked about by itself, because services differ in what they measure, and one must not fail the
// others.
import { useState } from "preact/hooks";
import { OfflineError, rangeParameters } from "../api";
import { Sparkline } from "../components/chart";
import { Failure } from "../components/notices";
import { changesForService } from "../components/selection_bar";
import { type Column, Table } from "../components/table";
import { keyWith, useLoad } from "../loading";
import { distinct, seriesOf, touching } from "../logic/catalog";
import { stepFor, trendOf } from "../logic/chart_scales";
import { searchTest } from "../logic/filters";
import { formatGrowth, formatLevel, formatSpan } from "../logic/format";
import type { Range } from "../logic/replies";
import { extentOf } from "../logic/times";
import type { Page } from "../page";
import { ALL_TIME, changeState, linkTo } from "../state";
import { NoProfiles } from "./first_steps";
import { CPU, HEAP, loadMeasure, type Measure, type Reading, RESIDENT } from "./measures";
import { isFailing, knowsStates, TargetState, TargetTable, UncollectedProcesses } from "./targets";

const SPARKLINE_STEPS = 60;
// Figures are loaded for at most this many services. A search finds the others.
const MAX_MEASURED_SERVICES = 300;
// With fewer services than this, there is no field to search them.
const LEAST_SEARCHED_SERVICES = 10;
// A trend gets a colour if the end of the range differs from its start by this factor.
const NOTABLE_FACTOR = 1.25;

/** It is null if the service has no such data. */
type Figure = Reading | Error | null;

interface Figures {
  range: Range;
  cpu: Figure;
  memory: Figure;
}

async function loadFigures({ catalog, range }: Page, service: string, signal: AbortSignal): Promise<Figures> {
  const parameters = { service, step: `${stepFor(range, SPARKLINE_STEPS)}s`, ...rangeParameters(range) };
  const load = (measure: Measure) =>
    loadMeasure(measure, parameters, seriesOf(catalog, service), signal).catch((error: Error) => {
      if (error instanceof OfflineError) throw error;
      return error;
    });
  const [cpu, memory] = await Promise.all([load(CPU), load([...HEAP, ...RESIDENT])]);
  return { range, cpu, memory };
}

function FigureCell({ figure, range, link }: { figure: Figure; range: Range; link: string }) {
  if (!figure) return <span class="muted">no data</span>;
  if (figure instanceof Error) return <span class="down">{figure.message}</span>;
  const { mean, first, last } = trendOf(figure);
  const trend = last > NOTABLE_FACTOR * first ? "grew" : first > NOTABLE_FACTOR * last ? "shrank" : "muted";
  return (
    <a class="figure" href={link}>
      <span>
        <strong>{formatLevel(mean, figure.unit)}</strong>{" "}
        <span class={trend} title="The last quarter of the data against the first">
          {formatGrowth(first, last)}
        </span>
        <small>{figure.title}</small>
      </span>
      <Sparkline levels={figure} range={range} />
    </a>
  );
}

function ServiceState({ page, service }: { page: Page; service: string }) {
  const targets = page.targets.targets.filter((target) => target.service === service);
  const failing = targets.filter(isFailing).length;
  if (!targets.length) return <span class="muted">none</span>;
  if (failing)
    return (
      <TargetState
        page={page}
        state={failing === targets.length ? "down" : "degraded"}
        text={`${failing} of ${targets.length} failing`}
      />
    );
  return <TargetState page={page} state={targets.some(({ state }) => state === "up") ? "up" : "starting"} />;
}

function Services({ page }: { page: Page }) {
  const { state, catalog, range } = page;
  const [search, setSearch] = useState("");
  const [order, setOrder] = useState("CPU");
  const all = distinct([...catalog, ...page.targets.targets].map(({ service }) => service));
  const services = all.filter(searchTest(search));
  const current = touching(catalog, range);
  const withData = distinct(current.map(({ service }) => service));
  const measured =
    withData.length > MAX_MEASURED_SERVICES
      ? withData.filter(searchTest(search)).slice(0, MAX_MEASURED_SERVICES)
      : withData;
  const { data, error, isLoading } = useLoad(keyWith(page.key, measured), async (signal) => {
    const figures = await Promise.all(measured.map((service) => loadFigures(page, service, signal)));
    return new Map(measured.map((service, i) => [service, figures[i]]));
  });

  const linkOf = (service: string, event: string) =>
    linkTo({ ...state, ...changesForService(page, service, event), view: "profile" });
  const figureColumn = (title: string, member: "cpu" | "memory", events: string[]): Column<string> => ({
    title,
    sortBy(service) {
      const figure = data?.get(service)?.[member];
      return figure && !(figure instanceof Error) ? trendOf(figure).mean : -1;
    },
    show(service) {
      const figures = data?.get(service);
      if (!figures) return <span class="muted">{withData.includes(service) ? "…" : "no data"}</span>;
      const event = events.find((each) => seriesOf(catalog, service, each).length) ?? "";
      return <FigureCell figure={figures[member]} range={figures.range} link={linkOf(service, event)} />;
    },
  });
  const columns: Column<string>[] = [
    {
      title: "Service",
      kind: "name",
      sortBy: (service) => service,
      show: (service) => <a href={linkOf(service, "")}>{service}</a>,
    },
    figureColumn("CPU", "cpu", ["cpu"]),
    figureColumn("Memory", "memory", ["heap", "alloc"]),
    {
      title: "Instances",
      kind: "number",
      show: (service) => distinct(seriesOf(current, service).map(({ instance }) => instance)).length,
    },
    {
      title: "Newest data",
      kind: "short",
      show(service) {
        const { to } = extentOf(seriesOf(catalog, service));
        return to > 0 ? `${formatSpan(page.now() - to)} old` : "none";
      },
    },
    { title: "Targets", kind: "short", show: (service) => <ServiceState page={page} service={service} /> },
  ];
  return (
    <section aria-busy={isLoading}>
      <div class="row">
        <h2>Services</h2>
        <span class="muted">Each figure is the mean of the range, for all instances together.</span>
        {all.length >= LEAST_SEARCHED_SERVICES && (
          <input
            class="push"
            type="search"
            placeholder="Search services"
            aria-label="Search services"
            value={search}
            onInput={({ currentTarget }) => setSearch(currentTarget.value)}
          />
        )}
      </div>
      {error && !data && <Failure error={error} onRetry={page.refresh} />}
      {!withData.length && (
        <p class="notice">
          No service has data in this range. <button onClick={() => changeState(ALL_TIME)}>Show all time</button>
        </p>
      )}
      {measured !== withData && (
        <p class="notice">Only the first {MAX_MEASURED_SERVICES} services have figures. Search to see others.</p>
      )}
      <Table
        key="table"
        id="services"
        columns={columns}
        rows={services}
        keyOf={(service) => service}
        order={order}
        onOrder={setOrder}
        hasCards
      />
    </section>
  );
}

export function Overview({ page }: { page: Page }) {
  const failing = knowsStates(page) ? page.targets.targets.filter(isFailing) : [];
  return (
    <>
      {!page.catalog.length && <NoProfiles page={page} />}
      {failing.length > 0 && (
        <section class="failing">
          <h2>Targets that are failing</h2>
          <TargetTable page={page} targets={failing} />
        </section>
      )}
      {page.catalog.length > 0 && <Services page={page} />}
      <UncollectedProcesses page={page} />
    </>
  );
}
