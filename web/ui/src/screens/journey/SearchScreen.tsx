import { useConfig, usePathConfig } from "../../api/config";
import { usePeriodQuery } from "../../api/query";
import type { Api, PathConfig } from "../../api/types";
import { NoSuchPath } from "../../components/Notice";
import { Heading } from "../../components/Panel";
import { PeriodPicker } from "../../components/PeriodPicker";
import { Select } from "../../components/Select";
import { JourneyList, listParams } from "../../journeys/JourneyList";
import { periodOf } from "../../state/period";
import { type Params, change } from "../../state/route";
import { Matches } from "./Matches";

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
          or press <kbd>/</kbd> to find them by ID or by field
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
  if (params.id) return <Matches key={params.id} text={params.id} params={params} />;
  return path ? <Latest path={path} params={params} /> : <NoSuchPath name={params.name} />;
}
