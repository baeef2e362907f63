// web/components/inputs.tsx: the small controls that all views share.
import type { ComponentChildren } from "preact";

/** A value, and the text to show for it. */
export type Choice = readonly [value: string, text: string];

interface ChoiceProps {
  id: string;
  title: string;
  choices: readonly Choice[];
  chosen: string;
  onChoose: (value: string) => void;
}

export function choicesOf(values: string[]): Choice[] {
  return values.map((value) => [value, value]);
}

/** A labelled drop-down list. If `chosen` is not among the choices, it is added to them. */
export function Picker({ id, title, choices, chosen, onChoose }: ChoiceProps) {
  const all = choices.some(([value]) => value === chosen) ? choices : [...choices, ...choicesOf([chosen])];
  return (
    <label class="picker">
      {title}
      <select id={id} value={chosen} onChange={(event) => onChoose(event.currentTarget.value)}>
        {all.map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

/** A row of buttons, of which one is pressed. */
export function Switch({ id, title, choices, chosen, onChoose }: ChoiceProps) {
  return (
    <span id={id} class="switch" role="group" aria-label={title}>
      {choices.map(([value, text]) => (
        <button key={value} aria-pressed={value === chosen} onClick={() => onChoose(value)}>
          {text}
        </button>
      ))}
    </span>
  );
}

interface CheckboxProps {
  id: string;
  isOn: boolean;
  onSwitch: (isOn: boolean) => void;
  children: ComponentChildren;
}

export function Checkbox({ id, isOn, onSwitch, children }: CheckboxProps) {
  return (
    <label class="checkbox">
      <input id={id} type="checkbox" checked={isOn} onChange={() => onSwitch(!isOn)} />
      {children}
    </label>
  );
}

/** Shows a filter that is in force, with a button that removes it. */
export function Chip({ text, onRemove }: { text: string; onRemove: () => void }) {
  return (
    <span class="chip">
      <span>{text}</span>
      <button aria-label={`Remove ${text}`} onClick={onRemove}>
        ×
      </button>
    </span>
  );
}

/** Shows a function's name. Its package comes after it, fainter, and is cut off if there is no room. */
export function FunctionName({ name }: { name: string }) {
  const [, prefix = "", rest = name] = /^([\w./-]*\/|(?:[a-z]\w*\.){2,}(?=[A-Z]))(.+)$/s.exec(name) ?? [];
  return (
    <span class="function" title={name}>
      <span class="package">
        <span>{prefix.slice(0, -1)}</span>
        <span hidden>{prefix.slice(-1)}</span>
      </span>
      <span>{rest.split(/(?=[.$])/).flatMap((part, i) => (i ? [<wbr />, part] : [part]))}</span>
    </span>
  );
}
