// To add a screen, write its component in a folder here and give it a line below.
import type { ComponentType } from "preact";

import { followsOrders } from "../api/config";
import type { Config } from "../api/types";
import type { Params } from "../state/route";
import { AlertsScreen } from "./alerts/AlertsScreen";
import { CallsScreen } from "./calls/CallsScreen";
import { CompareScreen } from "./compare/CompareScreen";
import { FeedsScreen } from "./feeds/FeedsScreen";
import { JourneyScreen } from "./journey/JourneyScreen";
import { SearchScreen } from "./journey/SearchScreen";
import { OrderScreen } from "./orders/OrderScreen";
import { OrdersScreen } from "./orders/OrdersScreen";
import { OverviewScreen } from "./overview/OverviewScreen";
import { PathScreen } from "./path/PathScreen";
import { StateScreen } from "./state/StateScreen";
import { SystemScreen } from "./system/SystemScreen";

export interface Screen {
  /** Its address is #/NAME. */
  name: string;
  title: string;
  component: ComponentType<{ params: Params }>;
  /** The screen whose tab stands for it. Without this it has a tab, and a number key, of its own. */
  under?: string;
  /** It tells of one appliance's own capture, so a hub does without it. */
  own?: boolean;
}

export const SCREENS: Screen[] = [
  { name: "overview", title: "Overview", component: OverviewScreen },
  { name: "path", title: "Paths", component: PathScreen },
  { name: "search", title: "Journeys", component: SearchScreen },
  { name: "journey", title: "Journey", component: JourneyScreen, under: "search" },
  { name: "orders", title: "Orders", component: OrdersScreen },
  { name: "order", title: "Order", component: OrderScreen, under: "orders" },
  { name: "feeds", title: "Feeds", component: FeedsScreen, own: true },
  { name: "system", title: "System", component: SystemScreen, own: true },
  { name: "alerts", title: "Alerts", component: AlertsScreen },
  { name: "calls", title: "Calls", component: CallsScreen, own: true },
  { name: "compare", title: "Compare", component: CompareScreen },
  { name: "state", title: "State", component: StateScreen },
];

/** `hopstitch state serve` has no streams, and nothing but the state to show. */
export const isStateOnly = (config: Config | undefined) => config?.streams.length === 0 && config.state;

export const tabsOf = (config: Config | undefined) =>
  SCREENS.filter(({ name, under, own }) =>
    name === "state" ? config?.state : !under && !isStateOnly(config) && !(own && config?.hub),
  ).filter(({ name }) => name !== "orders" || followsOrders(config));
