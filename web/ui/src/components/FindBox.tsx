import { useEffect, useState } from "preact/hooks";

import { Icon } from "./Icon";

const TYPING_PAUSE_MS = 250;

interface Props {
  label: string;
  value: string | undefined;
  onChange: (text: string | undefined) => void;
}

/** Narrows a list as one types. */
export function FindBox({ label, value = "", onChange }: Props) {
  const [typed, setTyped] = useState<string>();
  useEffect(() => {
    if (typed === undefined) return;
    const timer = setTimeout(() => {
      onChange(typed || undefined);
      setTyped(undefined);
    }, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <label class="search find">
      <Icon name="search" />
      <input
        aria-label={label}
        placeholder={label}
        spellcheck={false}
        value={typed ?? value}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
    </label>
  );
}
