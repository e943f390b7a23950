import type { ComponentChildren } from "preact";

import type { Tone } from "./Badge";
import { Icon } from "./Icon";

interface Props {
  title: string;
  /** What to do about it. */
  children?: ComponentChildren;
}

/** Stands where there is nothing to show. */
export const Empty = ({ title, children }: Props) => (
  <div class="empty">
    <strong>{title}</strong>
    {children && <p>{children}</p>}
  </div>
);

export const Loading = ({ what }: { what: string }) => (
  <div class="empty loading" role="status">
    <span class="spinner" />
    Loading {what}…
  </div>
);

export const Notice = ({ tone, title, children }: Partial<Props> & { tone: Tone }) => (
  <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
    <Icon name={tone} />
    <p>
      <strong>{title}</strong> {children}
    </p>
  </div>
);

/** The small print of a report. */
export const Notes = ({ notes }: { notes: string[] }) => (notes.length ? <p class="notes">{notes.join(" ")}</p> : null);

export const NoPaths = () => (
  <Empty title="No path is configured">
    Add <code>paths</code> to the config to follow messages from step to step. Feeds are watched without any.
  </Empty>
);

export const NoSuchPath = ({ name }: { name: string | undefined }) =>
  name === undefined ? (
    <NoPaths />
  ) : (
    <Empty title={`No path is named ${name}`}>It may have been renamed. The overview lists the paths.</Empty>
  );
