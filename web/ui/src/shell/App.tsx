import "./shell.css";

import { useEffect, useErrorBoundary } from "preact/hooks";

import { apiUrl, session } from "../api/client";
import { ConfigContext } from "../api/config";
import { followLive, useConnected, useLive } from "../api/live";
import { useQuery } from "../api/query";
import type { Api, Config } from "../api/types";
import { Answer } from "../components/Answer";
import { Empty, Loading } from "../components/Notice";
import { SCREENS, type Screen, isStateOnly } from "../screens";
import { useObservable } from "../state/observable";
import { type Params, href, useRoute } from "../state/route";
import { Banners } from "./Banners";
import { SignIn } from "./SignIn";
import { TopBar, firingCount } from "./TopBar";

/** The config also says where each step was last seen, which changes. */
const CONFIG_EVERY_MS = 5000;

function Content({ screen, params }: { screen: Screen | undefined; params: Params }) {
  const [fault] = useErrorBoundary(reportError) as [unknown, unknown];
  useEffect(() => scrollTo(0, 0), [params.key, params.id]);
  if (fault) return <Empty title="This screen failed">Reload the page. ({(fault as Error).message})</Empty>;
  if (screen) return <screen.component params={params} />;
  return (
    <Empty title="There is no such screen">
      Check the address, or go to the <a href={href("overview")}>overview</a>.
    </Empty>
  );
}

function Dashboard() {
  useEffect(followLive, []);
  const route = useRoute();
  const figures = useLive();
  const connected = useConnected();
  const config = useQuery<Config>(apiUrl(["config"]), CONFIG_EVERY_MS, figures?.config?.reloads);
  const screen = SCREENS.find(({ name }) => name === (isStateOnly(config.data) ? "state" : route.screen));

  const alarm = !connected ? "(disconnected) " : firingCount(figures) ? `(${firingCount(figures)} firing) ` : "";
  const title = alarm + [...new Set([screen?.title, config.data?.name, "hopstitch"])].filter(Boolean).join(" · ");
  useEffect(() => void (document.title = title), [title]);

  return (
    <>
      <TopBar tab={screen?.under ?? screen?.name} config={config.data} />
      <Banners hasDatabase={config.data !== undefined && !isStateOnly(config.data)} />
      <main id="content" tabIndex={-1} class={connected ? undefined : "frozen"}>
        <Answer query={config} what="the configuration">
          {(known) => (
            <ConfigContext.Provider value={known}>
              {figures ? (
                <Content key={route.screen} screen={screen} params={route.params} />
              ) : (
                <Loading what="the live figures" />
              )}
            </ConfigContext.Provider>
          )}
        </Answer>
      </main>
    </>
  );
}

export function App() {
  const caller = useObservable(session);
  const asked = useQuery<Api["Session"]>(apiUrl(["session"]));
  useEffect(() => asked.data && session.set(asked.data), [asked.data]);
  if (caller) return caller.role ? <Dashboard /> : <SignIn />;
  return (
    <Answer query={asked} what="the dashboard">
      {() => null}
    </Answer>
  );
}
