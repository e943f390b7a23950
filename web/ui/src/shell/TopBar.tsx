import { useRef, useState } from "preact/hooks";

import { useAction } from "../api/action";
import { apiUrl, sendJson, session } from "../api/client";
import { useConnected, useLive } from "../api/live";
import type { Config, Live } from "../api/types";
import { Badge } from "../components/Badge";
import { Icon, IconButton } from "../components/Icon";
import { isStateOnly, tabsOf } from "../screens";
import { useObservable } from "../state/observable";
import { theme, useTheme, useZone, zone } from "../state/preferences";
import { go, href, useRoute } from "../state/route";
import { useShortcuts } from "../state/shortcuts";
import { KeysDialog } from "./KeysDialog";
import { ReportButton } from "./ReportButton";

export const firingCount = (figures: Live | undefined) =>
  figures
    ? figures.alerts.filter((alert) => alert.kind !== "no_data" && !alert.silenced).length +
      figures.unlisted_alerts.unsilenced
    : 0;

function SearchBox() {
  const input = useRef<HTMLInputElement>(null);
  useShortcuts({ "/": () => (input.current?.focus(), input.current?.select()) });
  const search = (event: Event) => {
    event.preventDefault();
    const id = input.current?.value.trim();
    if (id) go(href("search", { id }));
    input.current?.blur();
  };
  return (
    <form class="search" role="search" onSubmit={search}>
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label="Find journeys by ID or FIELD=VALUE"
        placeholder="ID or FIELD=VALUE"
        spellcheck={false}
      />
      <kbd>/</kbd>
    </form>
  );
}

const STATES = { live: "Live", replaying: "Replaying…", replayed: "Replay" };

function Connection() {
  const state = useLive()?.state;
  if (!useConnected()) return <Badge tone="bad">Disconnected</Badge>;
  return <span class={`connection ${state ?? ""}`}>{state ? STATES[state] : "Connecting…"}</span>;
}

function Account() {
  const caller = useObservable(session);
  const { run, failure } = useAction();
  if (!caller?.login_required) return null;
  const signOut = () => run(async () => session.set(await sendJson("DELETE", apiUrl(["session"]))));
  return (
    <>
      <span class="account">
        {caller.user} <span class="muted">{failure ? "is still signed in" : caller.role}</span>
      </span>
      <IconButton icon="leave" label="Sign out" onClick={signOut} />
    </>
  );
}

export function TopBar({ tab, config }: { tab: string | undefined; config: Config | undefined }) {
  const tabs = tabsOf(config);
  const [showKeys, setShowKeys] = useState(false);
  const firing = firingCount(useLive());
  const otherTheme = useTheme() === "dark" ? "light" : "dark";
  // The period goes along from screen to screen.
  const { from, to, last } = useRoute().params;
  const tabHref = (name: string) => href(name, name === "overview" ? {} : { from, to, last });
  useShortcuts({
    ...Object.fromEntries(tabs.map(({ name }, index) => [(index + 1) % 10, () => go(tabHref(name))])),
    t: theme.toggle,
    u: zone.toggle,
    "?": () => setShowKeys(true),
  });
  return (
    <header class="top-bar">
      <button class="button skip" onClick={() => document.getElementById("content")?.focus()}>
        Skip to the content
      </button>
      <a class="brand" href={href("overview")}>
        <img src="icon.svg" alt="" /> hopstitch
      </a>
      <nav aria-label="Screens">
        {tabs.map(({ name, title }) => (
          <a key={name} href={tabHref(name)} aria-current={name === tab ? "page" : undefined}>
            {title}
            {name === "alerts" && firing > 0 && <span class="tally">{firing}</span>}
          </a>
        ))}
      </nav>
      {isStateOnly(config) ? <span class="push" /> : <SearchBox />}
      <Connection />
      {!isStateOnly(config) && <ReportButton />}
      <button class="button" title="Show times in UTC or local time" onClick={zone.toggle}>
        {useZone() === "utc" ? "UTC" : "Local"}
      </button>
      <IconButton icon={otherTheme} label={`Use the ${otherTheme} theme`} onClick={theme.toggle} />
      <IconButton icon="keyboard" label="Keys" onClick={() => setShowKeys(true)} />
      <Account />
      {showKeys && <KeysDialog tabs={tabs} onClose={() => setShowKeys(false)} />}
    </header>
  );
}
