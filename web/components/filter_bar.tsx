// web/components/filter_bar.tsx: shows the conditions of a selector, and lets the user add one by choosing a key and a
// value.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Parameters } from "../api";
import { distinct, seriesKeys, seriesOf, touching } from "../logic/catalog";
import { stepFor } from "../logic/chart_scales";
import { formatSelector, OPERATORS, parseSelector, searchTest, withMatchers } from "../logic/filters";
import type { Range, TimelineReply } from "../logic/replies";
import { type Page, useReport } from "../page";
import { Chip, choicesOf } from "./inputs";
import { Awaited } from "./notices";
import { Dropdown } from "./popups";

const MAX_LISTED_VALUES = 200;

/** The data whose keys and values are offered. */
export interface Scope {
  service: string;
  event: string;
  range: Range;
}

/**
 * Returns the keys of the scope. The labels are known at once, and threads and attributes come with the daemon's reply.
 */
export function useKeys(page: Page, { service, event, range }: Scope, isWanted = true) {
  const labels = seriesKeys(touching(seriesOf(page.catalog, service, event), range));
  const { data, isLoading } = useReport<{ keys: string[] }>(page, "keys", isWanted ? { service, event } : null, range);
  const keys = distinct([
    "instance",
    ...labels.keys(),
    ...((!isLoading && data?.keys) || []),
    ...(event.includes(",") ? ["event"] : []),
  ]);
  return { labels, isLoading, keys: keys.filter((key) => key !== "service" || !service) };
}

interface FilterProps {
  id: string;
  page: Page;
  scope: Scope;
  selector: string;
  onChange: (selector: string) => void;
}

function ConditionForm({ page, scope, selector, onChange }: Omit<FilterProps, "id">) {
  const { keys, labels, isLoading } = useKeys(page, scope);
  const [key, setKey] = useState("instance");
  const [operator, setOperator] = useState("=");
  const [typed, setTyped] = useState("");
  const { service, event, range } = scope;
  const question: Parameters = {
    service,
    event,
    group_by: key,
    limit: String(MAX_LISTED_VALUES),
    step: `${stepFor(range, 1)}s`,
  };
  const groups = useReport<TimelineReply>(page, "timeline", labels.has(key) ? null : question, range);
  const values = labels.has(key)
    ? distinct([...(labels.get(key) ?? [])])
    : groups.data?.by_group.map((group) => group.values[key]);
  const add = (value: string) => onChange(withMatchers(selector, [{ key, operator, value }]));

  function submit(event: JSX.TargetedSubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    add(typed.trim());
  }

  const list = (id: string, title: string, values: string[], value: string, set: (value: string) => void) => (
    <select id={id} aria-label={title} value={value} onChange={({ currentTarget }) => set(currentTarget.value)}>
      {choicesOf(values).map(([each]) => (
        <option key={each} value={each}>
          {each}
        </option>
      ))}
    </select>
  );
  return (
    <form class="condition" aria-busy={isLoading} onSubmit={submit}>
      <div class="row">
        {list("filter-key", "Key", keys, key, setKey)}
        {list("filter-operator", "Operator", OPERATORS, operator, setOperator)}
        <input
          id="filter-value"
          aria-label="Value"
          placeholder={operator.endsWith("~") ? "Regular expression" : "Value"}
          autocomplete="off"
          value={typed}
          onInput={({ currentTarget }) => setTyped(currentTarget.value)}
        />
        <button>Add</button>
      </div>
      <Awaited loaded={{ ...groups, data: groups.isLoading ? undefined : values }} class="values">
        {(all) =>
          all
            .filter((value) => value && searchTest(typed)(value))
            .slice(0, MAX_LISTED_VALUES)
            .map((value) => (
              <button key={value} type="button" class="item" onClick={() => add(value)}>
                {value}
              </button>
            ))
        }
      </Awaited>
    </form>
  );
}

export function FilterBar({ id, page, scope, selector, onChange }: FilterProps) {
  const matchers = parseSelector(selector);
  return (
    <span id={id} class="filters">
      {!matchers && <Chip text={selector} onRemove={() => onChange("")} />}
      {matchers?.map((matcher) => (
        <Chip
          text={`${matcher.key} ${matcher.operator} ${matcher.value || '""'}`}
          onRemove={() => onChange(formatSelector(matchers.filter((other) => other !== matcher)))}
        />
      ))}
      <Dropdown key="add" id={`${id}-add`} title="+ Filter">
        {(close) => (
          <ConditionForm
            page={page}
            scope={scope}
            selector={selector}
            onChange={(changed) => {
              close();
              onChange(changed);
            }}
          />
        )}
      </Dropdown>
    </span>
  );
}
