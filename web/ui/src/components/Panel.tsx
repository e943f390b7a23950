import type { ComponentChildren } from "preact";

interface Props {
  title: string;
  note?: ComponentChildren;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export const Panel = ({ title, note, actions, children }: Props) => (
  <section class="panel" aria-label={title}>
    <header>
      <h2>{title}</h2>
      <span class="note">{note}</span>
      {actions}
    </header>
    {children}
  </section>
);

export const Heading = ({ title, children }: { title: ComponentChildren; children?: ComponentChildren }) => (
  <div class="heading">
    <h1>{title}</h1>
    {children}
  </div>
);
