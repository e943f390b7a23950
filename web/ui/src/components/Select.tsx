interface Props {
  label: string;
  value: string | undefined;
  options: (readonly [value: string | undefined, text: string])[];
  onChange: (value: string | undefined) => void;
}

export function Select({ label, value, options, onChange }: Props) {
  // An address may name a value that the list lacks; it is in force, so it must show.
  const all = options.some(([known]) => known === value) ? options : [...options, [value, value ?? ""] as const];
  return (
    <label class="select">
      <span>{label}</span>
      <select
        aria-label={label}
        value={all.findIndex(([known]) => known === value)}
        onChange={(event) => onChange(all[event.currentTarget.selectedIndex]?.[0])}
      >
        {all.map(([, text], index) => (
          <option key={index} value={index}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}
