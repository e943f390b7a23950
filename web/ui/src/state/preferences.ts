import type { Zone } from "../format/instant";
import { Observable, useObservable } from "./observable";

export type Theme = "light" | "dark";

/** Where the browser forbids storage, a choice lasts until the page is closed. */
function withStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

class Preference<T extends string> extends Observable<T> {
  constructor(
    private readonly key: string,
    private readonly choices: [usual: T, other: T],
  ) {
    super(withStorage((storage) => storage.getItem(key)) === choices[1] ? choices[1] : choices[0]);
  }

  readonly toggle = (): void => {
    this.set(this.value === this.choices[0] ? this.choices[1] : this.choices[0]);
    withStorage((storage) => storage.setItem(this.key, this.value));
  };
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;

export const theme = new Preference<Theme>("hopstitch.theme", prefersDark ? ["dark", "light"] : ["light", "dark"]);
export const zone = new Preference<Zone>("hopstitch.zone", ["utc", "local"]);

theme.subscribe((value) => (document.documentElement.dataset.theme = value));

export const useTheme = () => useObservable(theme);
export const useZone = () => useObservable(zone);
