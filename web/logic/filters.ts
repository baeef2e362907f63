// web/logic/filters.ts: reads and writes the two kinds of filter in the URL. A selector, such as {env="prod"}, chooses
// samples by their keys. A pattern is a regular expression for the API's `focus`, `ignore` or `hide`.

export const OPERATORS = ["=", "!=", "=~", "!~"];

export interface Matcher {
  key: string;
  operator: string;
  value: string;
}

// The grammar is that of core/selector.c. A text is in double quotes, in single quotes, or bare.
const QUOTED = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`;
const MATCHER = new RegExp(
  String.raw`\s*(${QUOTED}|[^=!~,{}\s"']+)\s*(=~|!~|!=|=)\s*(${QUOTED}|[^,}\s"'=][^,}\s]*)\s*(?:,|$)`,
  "gsy",
);

function unquote(text: string): string {
  if (!/^["']/.test(text)) return text;
  return text.slice(1, -1).replace(/\\(.)/gs, (whole, next) => (next === text[0] || next === "\\" ? next : whole));
}

function quote(text: string): string {
  return `"${text.replace(/["\\]/g, "\\$&")}"`;
}

/** Returns null if the selector is malformed. */
export function parseSelector(selector: string): Matcher[] | null {
  const body = selector.trim().replace(/^\{(.*)\}$/s, "$1");
  if (body.replace(MATCHER, "").trim()) return null;
  return [...body.matchAll(MATCHER)].map(([, key, operator, value]) => ({
    key: unquote(key),
    operator,
    value: unquote(value),
  }));
}

export function formatSelector(matchers: Matcher[]): string {
  const parts = matchers.map(
    ({ key, operator, value }) => (/^\w+$/.test(key) ? key : quote(key)) + operator + quote(value),
  );
  return parts.length ? `{${parts.join(",")}}` : "";
}

/** Adds matchers to a selector. Those on the same key are dropped, unless the new one only excludes something more. */
export function withMatchers(selector: string, added: Matcher[]): string {
  const isReplaced = (old: Matcher) =>
    added.some(({ key, operator, value }) => key === old.key && (!operator.startsWith("!") || value === old.value));
  return formatSelector([...(parseSelector(selector) ?? []).filter((old) => !isReplaced(old)), ...added]);
}

export function escapePattern(text: string): string {
  return text.replace(/[\\^$.|?*+()[\]{}]/g, "\\$&");
}

export function patternOf(names: string[]): string {
  return names.map((name) => `^${escapePattern(name)}$`).join("|");
}

/** Returns the names that patternOf() made a pattern from, or null if it is any other pattern. */
export function namesOf(pattern: string): string[] | null {
  const names = [...pattern.matchAll(/\^((?:\\.|[^\\$])*)\$/gs)].map(([, name]) => name.replace(/\\(.)/gs, "$1"));
  return patternOf(names) === pattern ? names : null;
}

export function withName(pattern: string, name: string): string {
  return [pattern, patternOf([name])].filter(Boolean).join("|");
}

/** Returns a test of whether a name contains what the user has searched for, in any case. */
export function searchTest(search: string): (name: string) => boolean {
  const wanted = search.trim().toLowerCase();
  return (name) => name.toLowerCase().includes(wanted);
}
