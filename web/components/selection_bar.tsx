// web/components/selection_bar.tsx: the controls that choose samples: the service, the event, and all the filters.
import { distinct, seriesOf, showsWaiting, usualEvent } from "../logic/catalog";
import { namesOf, patternOf } from "../logic/filters";
import type { Page } from "../page";
import { type Changes, changeState, NO_ZOOM, type State } from "../state";
import { FilterBar } from "./filter_bar";
import { Checkbox, Chip, choicesOf, Picker } from "./inputs";

/** Returns the changes that go to another service. What names the old one's instances or functions is dropped. */
export function changesForService({ state, catalog }: Page, service: string, event = state.event): Changes {
  return {
    service,
    event: event && seriesOf(catalog, service, event).length ? event : usualEvent(seriesOf(catalog, service)),
    ...{ select: "", base_select: "", base_service: "", group_by: "", focus: "", ignore: "", hide: "", function: "" },
    ...NO_ZOOM,
  };
}

function PatternChips({ state, filter, title }: { state: State; filter: "focus" | "ignore" | "hide"; title: string }) {
  const names = namesOf(state[filter]);
  const change = (pattern: string) => changeState({ ...NO_ZOOM, [filter]: pattern });
  if (!names) return <Chip text={`${title} ${state[filter].replace(/^\(\?i\)/, "")}`} onRemove={() => change("")} />;
  return (
    <>
      {names.map((name) => (
        <Chip text={`${title} ${name}`} onRemove={() => change(patternOf(names.filter((other) => other !== name)))} />
      ))}
    </>
  );
}

export function SelectionBar({ page }: { page: Page }) {
  const { state, catalog, range } = page;
  const { service, event } = state;
  const flag = (key: "skip_idle" | "skip_runtime", title: string) =>
    (state[key] || showsWaiting(event)) && (
      <Checkbox
        id={key}
        isOn={Boolean(state[key])}
        onSwitch={(isOn) => changeState({ ...NO_ZOOM, [key]: isOn ? "true" : "" })}
      >
        {title}
      </Checkbox>
    );
  return (
    <div id="selection" class="row">
      <Picker
        id="service"
        title="Service"
        choices={[["", "all"], ...choicesOf(distinct(catalog.map((series) => series.service)))]}
        chosen={service}
        onChoose={(chosen) => changeState(changesForService(page, chosen))}
      />
      <Picker
        id="event"
        title="Event"
        choices={choicesOf(distinct(seriesOf(catalog, service).map((series) => series.event)))}
        chosen={event}
        onChoose={(event) => changeState({ ...NO_ZOOM, event })}
      />
      <FilterBar
        id="filters"
        page={page}
        scope={{ service, event, range }}
        selector={state.select}
        onChange={(select) => changeState({ select })}
      />
      <PatternChips state={state} filter="focus" title="Focus on" />
      <PatternChips state={state} filter="ignore" title="Ignore" />
      <PatternChips state={state} filter="hide" title="Hide" />
      {flag("skip_idle", "Skip idle threads")}
      {flag("skip_runtime", "Skip the runtime's frames")}
    </div>
  );
}
