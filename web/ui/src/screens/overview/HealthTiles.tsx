import type { Alert, Live } from "../../api/types";
import { byUrgency, toneOf } from "../../components/alerts";
import type { Tone } from "../../components/Badge";
import { describeOffset } from "../../components/clocks";
import { Icon } from "../../components/Icon";
import { SECOND, plainDuration, span } from "../../format/duration";
import { count, plural, rate, sum } from "../../format/quantity";
import { href } from "../../state/route";

type Verdict = [tone: Tone, headline: string, detail: string];

type Figures = Live & { latestAlert?: Alert };

const names = (items: { name: string }[]) => [...new Set(items.map((item) => item.name))].join(", ");

function alertsVerdict({ alerts, unlisted_alerts: unlisted, state, latestAlert, end }: Figures): Verdict {
  const verb = state === "live" ? "firing" : "fired";
  const heard = byUrgency(alerts.filter((alert) => !alert.silenced));
  const firing = heard.filter((alert) => alert.kind !== "no_data");
  if (firing[0]) return [toneOf(firing[0]), `${count(firing.length + unlisted.unsilenced)} ${verb}`, names(firing)];
  if (heard.length) return ["warning", `${count(heard.length)} without data`, names(heard)];
  if (alerts.length) return ["neutral", `${count(alerts.length + unlisted.silenced)} silenced`, names(alerts)];
  if (!latestAlert) return ["ok", `None ${verb}`, "See the rules"];
  const age = Math.max(Math.round(Number(BigInt(end) - BigInt(latestAlert.fired_ns)) / SECOND), 1) * SECOND;
  return ["ok", `None ${verb}`, `${span(age)} ago: ${latestAlert.name}`];
}

function feedsVerdict({ streams, state }: Live): Verdict {
  const stale = streams.filter((stream) => stream.stale);
  const gapped = streams.filter((stream) => stream.gaps > 0);
  const total = (key: "gaps" | "missing" | "messages" | "rate" | "stale_channels") =>
    sum(streams.map((stream) => stream[key]));
  if (stale.length) return ["bad", `${count(stale.length)} stale`, names(stale)];
  const partlyStale = streams.filter((stream) => stream.stale_channels > 0);
  if (partlyStale.length) return ["bad", plural(total("stale_channels"), "stale channel"), names(partlyStale)];
  if (gapped.length)
    return ["warning", plural(total("gaps"), "gap"), `${count(total("missing"))} missing on ${names(gapped)}`];
  if (!total("messages")) return ["neutral", "No messages", plural(streams.length, "stream")];
  const traffic = state === "live" ? rate(total("rate")) : plural(total("messages"), "message");
  return ["ok", "No gaps", `${traffic} on ${plural(streams.length, "stream")}`];
}

function clocksVerdict({ clocks }: Live): Verdict {
  const faulty = clocks.filter((clock) => clock.fault);
  const bounded = clocks.filter((clock) => clock.low_ns !== null || clock.high_ns !== null);
  const shown = faulty[0] ?? bounded[0];
  if (!shown) return ["neutral", "Not checked", "No hop joins a host and the wire"];
  const detail = `${shown.host}: ${describeOffset(shown, plainDuration)}`;
  if (faulty.length) return ["bad", plural(faulty.length, "fault"), detail];
  const past = sum(clocks.map((clock) => clock.faults));
  return past ? ["warning", plural(past, "earlier fault"), detail] : ["ok", "No faults", detail];
}

function captureVerdict({ capture, state }: Live): Verdict {
  if (!capture) return ["neutral", "None", "A hub captures nothing"];
  const detail = plural(capture.packets, "packet") + (state === "live" ? `, ${rate(capture.rate)}` : "");
  if (capture.dropped) return ["warning", `${count(capture.dropped)} dropped`, detail];
  return capture.packets ? ["ok", "No drops", detail] : ["neutral", "No packets", "Waiting for traffic"];
}

const databaseVerdict = ({ database }: Live): Verdict =>
  database.up ? ["ok", "Up", "History and search work"] : ["bad", "Down", "Journeys wait in the spool"];

const TILES = [
  ["Alerts", "alerts", alertsVerdict],
  ["Feeds", "feeds", feedsVerdict],
  ["Clocks", "system", clocksVerdict],
  ["Capture", "system", captureVerdict],
  ["Database", "system", databaseVerdict],
] as const;

export const HealthTiles = ({ figures }: { figures: Figures }) => (
  <section class="health" aria-label="Health">
    {TILES.map(([title, screen, judge]) => {
      const [tone, headline, detail] = judge(figures);
      return (
        <a key={title} class={`health-tile ${tone}`} href={href(screen)} title={detail}>
          <span class="health-mark">
            <Icon name={tone} />
          </span>
          <span>
            <span class="muted">{title}</span> <strong>{headline}</strong>
          </span>
          <span class="health-detail">{detail}</span>
        </a>
      );
    })}
  </section>
);
