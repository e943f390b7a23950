const CIRCLE = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";

const OUTLINES = {
  ok: "M3 8.5l3.3 3.3L13 4.7",
  warning: "M8 2.2l6.3 11H1.7zM8 6.6v3M8 11.4v.1",
  bad: "M5.4 1.8h5.2l3.6 3.6v5.2l-3.6 3.6H5.4l-3.6-3.6V5.4zM8 4.8v3.8M8 11v.1",
  neutral: `${CIRCLE}M8 7.4V11M8 5v.1`,
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 1 0 0-9M10.3 10.3L14 14",
  download: "M8 2v8M4.8 7L8 10.2L11.2 7M2.5 13.5h11",
  clock: `${CIRCLE}M8 4.5V8l2.3 1.5`,
  earlier: "M10 3.5L5.5 8l4.5 4.5",
  later: "M6 3.5L10.5 8L6 12.5",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M5 3l8 5l-8 5z",
  plus: "M3.5 8h9M8 3.5v9",
  minus: "M3.5 8h9",
  close: "M4 4l8 8M12 4l-8 8",
  light:
    "M8 5.3a2.7 2.7 0 1 0 0 5.4a2.7 2.7 0 1 0 0-5.4M8 1.3v1.4M8 13.3v1.4M1.3 8h1.4M13.3 8h1.4M3.3 3.3l1 1M11.7 11.7l1 1M3.3 12.7l1-1M11.7 4.3l1-1",
  dark: "M13.5 9.6A6 6 0 1 1 6.4 2.5a4.9 4.9 0 0 0 7.1 7.1",
  keyboard: "M1.5 4h13v8h-13zM4 6.6h.1M6.6 6.6h.1M9.3 6.6h.1M12 6.6h.1M5 9.5h6",
  leave: "M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3l-3 3",
};

export type IconName = keyof typeof OUTLINES;

export const Icon = ({ name }: { name: IconName }) => (
  <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
    <path d={OUTLINES[name]} />
  </svg>
);

interface ButtonProps {
  icon: IconName;
  label: string;
  disabled?: boolean;
  onClick: () => void;
}

export const IconButton = ({ icon, label, disabled, onClick }: ButtonProps) => (
  <button type="button" class="button square" title={label} aria-label={label} disabled={disabled} onClick={onClick}>
    <Icon name={icon} />
  </button>
);
