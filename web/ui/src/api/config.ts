import { createContext } from "preact";
import { useContext } from "preact/hooks";

import type { Config, PathConfig } from "./types";

/** Screens are drawn only once the config is known. */
export const ConfigContext = createContext(undefined as unknown as Config);

export const useConfig = () => useContext(ConfigContext);

/** Whether one of these streams, or by default any, has `orders: true`. */
export const followsOrders = (config: Config | undefined, names?: string[]) =>
  Boolean(config?.streams.some(({ name, orders }) => orders && (names?.includes(name) ?? true)));

/** By default the first. */
export function usePathConfig(name: string | undefined): PathConfig | undefined {
  return useConfig().paths.find((path) => name === undefined || path.name === name);
}
