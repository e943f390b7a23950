import { useEffect } from "preact/hooks";

import { apiUrl } from "../../api/client";
import { followsOrders, useConfig } from "../../api/config";
import { usePeriodQuery, useQuery } from "../../api/query";
import type { Api, Journey, PathConfig } from "../../api/types";
import { textColumn } from "../../components/columns";
import { Empty, Notice } from "../../components/Notice";
import { Heading } from "../../components/Panel";
import { PeriodPicker } from "../../components/PeriodPicker";
import { QueryTable } from "../../components/QueryTable";
import { Select } from "../../components/Select";
import { Instant, WireText } from "../../components/values";
import { ONE_SECOND } from "../../format/instant";
import { plural } from "../../format/quantity";
import {
  idColumn,
  journeyHref,
  startColumn,
  statusColumn,
  totalColumn,
  valueColumn,
  valuesOf,
  waterfallColumn,
} from "../../journeys/columns";
import { questionOf } from "../../journeys/question";
import { periodOf } from "../../state/period";
import { type Params, change, href, redirect } from "../../state/route";
import { FoundOrders } from "./orders";

type Found = Api["FoundJourneys"];
type Gap = Found["gaps"][number];

const MOST_MATCHES = 200;
const LOOK_AGAIN_MS = 5000;

/** Whether a lost journey of the same order could be missing. `keep: notable` stores all that are lost. */
function mayHideLoss(gap: Gap, journey: Journey, paths: PathConfig[]): boolean {
  const time = BigInt(journey.time);
  if (gap.cause === "keep" && paths.some(({ name, keep }) => name === gap.path && keep === "notable")) return false;
  if (gap.cause === "unfinished" && paths.length === 1) return false;
  return BigInt(gap.from ?? 0) <= time + ONE_SECOND && (gap.to === null || BigInt(gap.to) >= time - ONE_SECOND);
}

/** The one journey that answers in full, if there is one. */
function onlyMatch({ journeys: [first, second], source, gaps }: Found, paths: PathConfig[]) {
  if (!first || second || source === "memory") return undefined;
  return gaps.some((gap) => mayHideLoss(gap, first, paths)) ? undefined : first.key;
}

const GapNotice = ({ gaps, hub }: { gaps: Gap[]; hub: boolean }) => (
  <Notice tone="neutral" title="The list may be incomplete.">
    {gaps.map((gap) => (
      <span class="gap">
        {gap.path ? `Path ${gap.path}` : "Any path"}
        {hub && ` of ${gap.appliance}`}
        {gap.from && gap.from !== "0" && [" from ", <Instant ns={gap.from} />]}
        {gap.to && [" until ", <Instant ns={gap.to} />]}: {gap.meaning.replaceAll("`", "")}.
      </span>
    ))}
  </Notice>
);

const PartsNotice = ({ parts }: { parts: string[] }) => (
  <Notice tone="neutral" title="Other paths may know it by one part.">
    Search for{" "}
    {parts.map((id, index) => [
      index > 0 && " or ",
      <a href={href("search", { id })}>
        <WireText text={id} />
      </a>,
    ])}
    .
  </Notice>
);

export function Matches({ text, params }: { text: string; params: Params }) {
  const { paths, hub } = useConfig();
  const names = [...new Set(paths.flatMap((path) => [...path.dimensions, ...path.fields]))];
  const { id, where } = questionOf(text, names);
  const question = { id, where, limit: MOST_MATCHES };
  const period = params.within ? periodOf(params) : undefined;
  const ofAnyTime = useQuery<Found>(period ? undefined : apiUrl(["journeys"], question), LOOK_AGAIN_MS);
  const ofPeriod = usePeriodQuery<Found>(period, ["journeys"], question);
  const query = period ? ofPeriod : ofAnyTime;
  const { journeys = [], gaps = [], source } = query.data ?? {};
  const parts = id?.includes("|") && paths.length > 1 ? id.split("|").filter(Boolean) : [];
  const orderId = followsOrders(useConfig()) && !where.length ? id : undefined;
  const everOrdered = useQuery<Api["Orders"]>(
    orderId && !period ? apiUrl(["orders"], { id }) : undefined,
    LOOK_AGAIN_MS,
  );
  const thenOrdered = usePeriodQuery<Api["Orders"]>(orderId ? period : undefined, ["orders"], { id });
  const orders = period ? thenOrdered : everOrdered;
  const isPlain = !where.length && !parts.length && !period && (!orderId || orders.data?.total === 0);
  const only = query.data && isPlain ? onlyMatch(query.data, paths) : undefined;
  useEffect(() => void (only && redirect(journeyHref(only))), [only]);
  const held = new Set(journeys.flatMap((journey) => Object.keys(valuesOf(journey))));
  const values = [...new Set([...names.filter((name) => held.has(name)), ...held])];
  const isPartial = source === "memory" || gaps.some((gap) => gap.cause !== "unfinished");
  const nothing = `${isPartial ? "No journey at hand" : "No journey"} has ${where.length ? "these values" : "this ID"}`;
  const subject = orderId ? "Orders and journeys" : "Journeys";
  return (
    <div class="stack">
      <Heading title={[`${subject} with ${where.length ? "" : "the ID "}`, <WireText text={text} />]}>
        <Select
          label="When"
          value={params.within}
          options={[
            [undefined, "at any time"],
            ["period", "in a period"],
          ]}
          onChange={(within) => change({ within })}
        />
        {period && <PeriodPicker />}
      </Heading>
      {parts.length > 0 && <PartsNotice parts={parts} />}
      {orderId && <FoundOrders id={orderId} query={orders} />}
      {gaps.length > 0 && <GapNotice gaps={gaps} hub={Boolean(hub)} />}
      <QueryTable
        title="Matches"
        note={
          query.data && [
            query.data.more ? `The ${journeys.length} newest` : plural(journeys.length, "journey"),
            source === "memory" && ", from the few that memory holds",
          ]
        }
        query={query}
        rows={() => journeys}
        columns={[
          startColumn,
          textColumn<Journey>("Path", (journey) => journey.path),
          idColumn,
          statusColumn,
          totalColumn,
          ...values.map(valueColumn),
          waterfallColumn(journeys),
        ]}
        empty={
          <Empty title={nothing}>
            An ID must match at some step, whole or in one of the parts that <code>|</code> joins.
            {names.length > 0 && ` FIELD=VALUE takes ${names.join(", ")}.`} A new journey shows a few seconds after it
            ends, and this page keeps looking.
          </Empty>
        }
      />
    </div>
  );
}
