import type { ComponentChildren, JSX } from "preact";
import { useId } from "preact/hooks";
import { spellInvisible } from "../format.js";

export function Field({ label, children }: { label: string; children(id: string): ComponentChildren }): JSX.Element {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children(id)}
    </div>
  );
}

interface Binding {
  value: string;
  onChange(value: string): void;
}

export type FieldProps = Binding & { label: string };

/** For a form that is kept in one object: gives the `value` and `onChange` of the field with a name. */
export function bindFields<Form>(form: Form, setForm: (form: Form) => void): (name: keyof Form) => Binding {
  return (name) => ({ value: String(form[name] ?? ""), onChange: (value) => setForm({ ...form, [name]: value }) });
}

interface InputProps extends FieldProps {
  placeholder?: string;
  required?: boolean;
  suggestions?: string[];
}

/** Names are exact, so a phone must not capitalise or correct them. */
export function Input({ label, onChange, suggestions, ...rest }: InputProps): JSX.Element {
  return (
    <Field label={label}>
      {(id) => (
        <>
          <input
            id={id}
            list={suggestions && `${id}-list`}
            autocapitalize="off"
            autocomplete="off"
            spellcheck={false}
            onInput={(event) => onChange(event.currentTarget.value)}
            {...rest}
          />
          {suggestions && (
            <datalist id={`${id}-list`}>
              {suggestions.map((name) => (
                <option key={name} value={name} label={spellInvisible(name)} />
              ))}
            </datalist>
          )}
        </>
      )}
    </Field>
  );
}

export type Choice = readonly [value: string, label: string];

export function asChoices(names: readonly string[]): Choice[] {
  return names.map((name) => [name, name]);
}

export function Select({ label, value, onChange, choices }: FieldProps & { choices: readonly Choice[] }): JSX.Element {
  // A URL may give a value that is not among the choices, and the control must still show it.
  const offered = choices.some(([one]) => one === value) ? choices : [...choices, [value, value] as const];
  return (
    <Field label={label}>
      {(id) => (
        <select id={id} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
          {offered.map(([one, text]) => (
            <option key={one} value={one}>
              {spellInvisible(text)}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

interface TextAreaProps extends FieldProps {
  rows: number;
  /** What is wrong with the text. */
  fault?: string;
}

export function TextArea({ label, value, onChange, rows, fault }: TextAreaProps): JSX.Element {
  return (
    <Field label={label}>
      {(id) => (
        <>
          <textarea
            id={id}
            rows={rows}
            value={value}
            autocapitalize="off"
            spellcheck={false}
            aria-invalid={fault !== undefined}
            aria-describedby={fault && `${id}-fault`}
            onInput={(event) => onChange(event.currentTarget.value)}
          />
          {fault && (
            <p id={`${id}-fault`} class="notice bad" role="alert">
              {fault}
            </p>
          )}
        </>
      )}
    </Field>
  );
}

export function submitting(act: () => void): (event: Event) => void {
  return (event) => {
    event.preventDefault();
    act();
  };
}
