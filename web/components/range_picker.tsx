// web/components/range_picker.tsx: the controls for a range of time. The two ends are one form, and are applied
// together.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Range } from "../logic/replies";
import { choiceOfEnds, DEFAULT_LAST, type Ends, endsToShow, fixedChoice, type RangeChoice } from "../logic/times";
import { type Choice, Picker } from "./inputs";

const PRESETS: Choice[] = [
  ["1m", "Last minute"],
  ["5m", "Last 5 minutes"],
  ["15m", "Last 15 minutes"],
  ["1h", "Last hour"],
  ["6h", "Last 6 hours"],
  ["24h", "Last day"],
  ["7d", "Last week"],
  ["30d", "Last 30 days"],
  ["all", "All time"],
];

interface RangeProps {
  choice: RangeChoice;
  range: Range;
  now: () => number;
  onChoose: (choice: RangeChoice) => void;
}

/** The ids of the fields are "from" and "to", after the `prefix`. */
export function RangeFields({ prefix = "", choice, range, now, onChoose }: RangeProps & { prefix?: string }) {
  const shown = endsToShow(choice, range);
  const chosen = JSON.stringify(choice);
  // What the user has typed stays until it is applied, or until a range is chosen in another way.
  const [draft, setDraft] = useState<{ chosen: string; before: Ends; ends: Ends; error?: string } | null>(null);
  const { before = shown, ends = shown, error } = draft?.chosen === chosen ? draft : {};

  function apply(event: JSX.TargetedSubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    try {
      onChoose(choiceOfEnds(ends, before, range, now()));
      setDraft(null);
    } catch (failure) {
      setDraft({ chosen, before, ends, error: (failure as Error).message });
    }
  }

  const field = (end: keyof Ends, title: string) => (
    <input
      id={prefix + end}
      class="time"
      aria-label={title}
      aria-invalid={Boolean(error)}
      autocomplete="off"
      value={ends[end]}
      onInput={({ currentTarget }) => setDraft({ chosen, before, ends: { ...ends, [end]: currentTarget.value } })}
      onKeyDown={({ key }) => key === "Escape" && setDraft(null)}
    />
  );
  return (
    <form class="range" onSubmit={apply}>
      {field("from", "Start of the range")}
      <span class="muted">to</span>
      {field("to", "End of the range")}
      <button class={ends === shown ? undefined : "primary"}>Apply</button>
      {error && (
        <p class="notice error" role="alert">
          {error}
        </p>
      )}
    </form>
  );
}

export function RangePicker(props: RangeProps) {
  const { choice, range, now, onChoose } = props;
  const preset = choice.from || choice.to ? "" : choice.last || DEFAULT_LAST;
  const isCustom = !PRESETS.some(([value]) => value === preset);

  function zoomOut() {
    const length = 2 * Math.ceil(range.to - range.from);
    const to = Math.ceil(Math.max(range.to, Math.min(range.to + length / 4, now())));
    onChoose(fixedChoice({ from: to - length, to }));
  }

  return (
    <>
      <Picker
        id="range"
        title="Time"
        choices={isCustom ? [[preset, preset ? `Last ${preset}` : "Custom"], ...PRESETS] : PRESETS}
        chosen={preset}
        onChoose={(last) => onChoose({ last, from: "", to: "" })}
      />
      <RangeFields {...props} />
      <button id="widen" onClick={zoomOut}>
        Zoom out
      </button>
    </>
  );
}
