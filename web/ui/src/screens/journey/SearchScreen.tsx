import { useEffect } from "preact/hooks";

import { apiUrl } from "../../api/client";
import { useConfig, usePathConfig } from "../../api/config";
import { usePeriodQuery, useQuery } from "../../api/query";
import type { Api, Journey, PathConfig } from "../../api/types";
import { textColumn } from "../../components/columns";
import { Empty, NoSuchPath } from "../../components/Notice";
import { Heading } from "../../components/Panel";
import { PeriodPicker } from "../../components/PeriodPicker";
import { QueryTable } from "../../components/QueryTable";
import { Select } from "../../components/Select";
import { WireText } from "../../components/values";
import { plural } from "../../format/quantity";
import { idColumn, journeyHref, startColumn, statusColumn, totalColumn, waterfallColumn } from "../../journeys/columns";
import { JourneyList, listParams } from "../../journeys/JourneyList";
import { periodOf } from "../../state/period";
import { type Params, change, redirect } from "../../state/route";

const MOST_MATCHES = 200;
const LOOK_AGAIN_MS = 5000;

function Matches({ id }: { id: string }) {
  const query = useQuery<Api["Journeys"]>(apiUrl(["journeys"], { id, limit: MOST_MATCHES }), LOOK_AGAIN_MS);
  const journeys = query.data?.journeys ?? [];
  const fromMemory = query.data?.source === "memory";
  const only = journeys.length === 1 && !fromMemory ? journeys[0]?.key : undefined;
  useEffect(() => void (only && redirect(journeyHref(only))), [only]);
  return (
    <>
      <Heading title={["Journeys with the ID ", <WireText text={id} />]} />
      <QueryTable
        title="Matches"
        note={
          query.data && [
            query.data.more ? `The ${journeys.length} newest` : plural(journeys.length, "journey"),
            fromMemory && ", from the few that memory holds",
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
          waterfallColumn(journeys),
        ]}
        empty={
          <Empty title="No journey has this ID">
            The whole ID must match, at any step; the parts of a compound ID are joined by <code>|</code>. A new journey
            shows a few seconds after it ends, and this page keeps looking.
          </Empty>
        }
      />
    </>
  );
}

function Latest({ path, params }: { path: PathConfig; params: Params }) {
  const { paths } = useConfig();
  const list = listParams(params, "newest");
  const query = usePeriodQuery<Api["Journeys"]>(periodOf(params), ["paths", path.name, "journeys"], list);
  return (
    <>
      <Heading title="Journeys">
        <Select
          label="Path"
          value={path.name}
          options={paths.map(({ name }) => [name, name])}
          onChange={(name) => change({ name })}
        />
        <span class="muted">
          or press <kbd>/</kbd> to find one by its ID at any step
        </span>
        <PeriodPicker />
      </Heading>
      <div class="long-list">
        <JourneyList key={path.name} path={path} query={query} order={list.order} />
      </div>
    </>
  );
}

export function SearchScreen({ params }: { params: Params }) {
  const path = usePathConfig(params.name);
  if (params.id) return <Matches key={params.id} id={params.id} />;
  return path ? <Latest path={path} params={params} /> : <NoSuchPath name={params.name} />;
}
