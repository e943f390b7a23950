import { apiUrl, request } from "../../api/client";
import { useLoaded } from "../../api/query";
import { type StateValue, exactJson } from "../../api/rpc";
import type { Api, Journey } from "../../api/types";
import { Answer } from "../../components/Answer";
import { type Column, textColumn } from "../../components/columns";
import { Empty } from "../../components/Notice";
import { TablePanel } from "../../components/Table";
import { WireText } from "../../components/values";
import { ONE_SECOND } from "../../format/instant";
import { href } from "../../state/route";

type Row = [string, StateValue];

const MOST_ROWS = 50;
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
  const query = useLoaded(url, async (signal) => exactJson<Api["JourneyState"]>(await request(url, { signal })));
  const at = BigInt(journey.time);
  const timeline = href("state", { from: at - ONE_SECOND, to: at + ONE_SECOND, at });
  return (
    <Answer query={query} what="the state">
      {({ values }) => {
        const rows = Object.entries(values).filter(([, value]) => value !== null);
        return (
          <TablePanel
            title="State"
            note={`at its first step${rows.length > MOST_ROWS ? `: ${MOST_ROWS} of ${rows.length} attributes` : ""}`}
            actions={<a href={timeline}>See the timeline</a>}
            rows={rows.slice(0, MOST_ROWS)}
            columns={COLUMNS}
            empty={<Empty title="No attribute had a value then" />}
          />
        );
      }}
    </Answer>
  );
}
