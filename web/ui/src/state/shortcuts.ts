import { useLayoutEffect } from "preact/hooks";

function isForThePage(event: KeyboardEvent): boolean {
  // Many layouts type brackets with AltGr, which some systems report as Ctrl and Alt together.
  const modified = event.metaKey || event.ctrlKey !== event.altKey;
  return !modified && !(event.target instanceof Element && event.target.closest("input, select, textarea, dialog"));
}

/** Single keys, which act while the component shows and nothing is being typed. */
export function useShortcuts(actions: Record<string, () => void>): void {
  useLayoutEffect(() => {
    const listener = (event: KeyboardEvent) => {
      const action = actions[event.key];
      if (!action || !isForThePage(event)) return;
      event.preventDefault();
      action();
    };
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  });
}
