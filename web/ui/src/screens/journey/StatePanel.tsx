import { useEffect, useState } from "preact/hooks";

import { apiUrl, request } from "../../api/client";
import { useLoaded } from "../../api/query";
import { type StateValue, exactJson } from "../../api/rpc";
import type { Api, Journey } from "../../api/types";
import { type Column, textColumn } from "../../components/columns";
import { Empty, Notice } from "../../components/Notice";
import { QueryTable } from "../../components/QueryTable";
import { WireText } from "../../components/values";
import { ONE_SECOND } from "../../format/instant";
import { href } from "../../state/route";
import { MissedNotice } from "../state/MissedNotice";

type Row = [string, StateValue];

const MOST_ROWS = 50;
const ASK_AGAIN_MS = 2000;
const COLUMNS: Column<Row>[] = [
  textColumn<Row>(
    "Attribute",
    ([name]) => name,
    ([name]) => <WireText text={name} />,
  ),
  { title: "Value", wide: true, value: ([, value]) => value, show: ([, value]) => <WireText text={String(value)} /> },
];

export function StatePanel({ journey }: { journey: Journey }) {
  const url = apiUrl(["journeys", journey.key, "state"]);
  const [unsettled, setUnsettled] = useState(false);
  const query = useLoaded(
    url,
    async (signal) => exactJson<Api["JourneyState"]>(await request(url, { signal })),
    unsettled ? ASK_AGAIN_MS : undefined,
  );
  const settled = query.data?.settled;
  useEffect(() => setUnsettled(settled === false), [settled]);
  const at = BigInt(journey.time);
  const timeline = href("state", { from: at - ONE_SECOND, to: at + ONE_SECOND, at });
  const rows = Object.entries(query.data?.values ?? {}).filter(([, value]) => value !== null);
  return (
    <QueryTable
      title="State"
      note={`at its first step${rows.length > MOST_ROWS ? `: ${MOST_ROWS} of ${rows.length} attributes` : ""}`}
      actions={query.data && <a href={timeline}>See the timeline</a>}
      query={query}
      rows={() => rows.slice(0, MOST_ROWS)}
      columns={COLUMNS}
      empty={<Empty title="No attribute had a value then" />}
    >
      <MissedNotice missed={query.data?.missed ?? []} />
      {settled === false && (
        <Notice tone="warning" title="A provider has not come this far yet.">
          Its values are earlier ones, until it has caught up.
        </Notice>
      )}
    </QueryTable>
  );
}
