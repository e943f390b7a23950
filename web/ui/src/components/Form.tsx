import type { ComponentChildren, InputHTMLAttributes } from "preact";

import { Notice } from "./Notice";

interface Props {
  submit: string;
  busy?: boolean;
  failure?: string;
  /** Is given a function that reads a field by its name. */
  onSubmit: (field: (name: string) => string) => void;
  children: ComponentChildren;
}

export function Form({ submit, busy, failure, onSubmit, children }: Props) {
  return (
    <form
      class="form"
      onSubmit={(event) => {
        event.preventDefault();
        const data = new FormData(event.currentTarget);
        onSubmit((name) => data.get(name) as string);
      }}
    >
      {children}
      {failure && <Notice tone="bad" title={failure} />}
      <button class="button primary" disabled={busy}>
        {submit}
      </button>
    </form>
  );
}

export const Field = ({ label, ...input }: { label: string } & InputHTMLAttributes<HTMLInputElement>) => (
  <label class="field">
    {label}
    <input spellcheck={false} {...input} />
  </label>
);
