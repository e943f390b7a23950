// A list too long to load, which the server searches, sorts and cuts into pages.
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";

import { useAction } from "../api/action";
import { apiUrl, request } from "../api/client";
import { type Query, type Ranged, usePeriodQuery } from "../api/query";
import { type Period, rangeOf } from "../state/period";
import { type ParamChanges, hrefWith, numberParam, redirect, useRoute } from "../state/route";
import { Answer } from "./Answer";
import { type Column, csvName } from "./columns";
import { download } from "./download";
import { FindBox } from "./FindBox";
import { Icon } from "./Icon";
import { Empty, Notice } from "./Notice";
import { type Page, Pager, offsetParam } from "./Pager";
import { Panel } from "./Panel";
import { type Sorts, Table, chosenOrder } from "./Table";

const PAGE_ROWS = 50;

interface PagedList<T> {
  title: string;
  sorts: Sorts;
  query: Query<Ranged<T>>;
  /** Of all its rows, in the same order. */
  csvUrl: string;
}

export const searchParam = (title: string) => `search.${csvName(title)}`;

/** The address holds search.TABLE, sort.TABLE and offset.TABLE. */
export function usePagedList<T extends Page>(
  title: string,
  sorts: Sorts,
  period: Period,
  parts: string[],
  question: ParamChanges,
  before?: Period,
): PagedList<T> {
  const { params } = useRoute();
  const chosen = chosenOrder(title, params);
  const sort = Object.entries(sorts).find(([column]) => csvName(column) === chosen.column)?.[1];
  const order = sort && (chosen.descending ? "descending" : "ascending");
  const whole = { ...question, search: params[searchParam(title)], sort, order };
  const offset = numberParam(params[offsetParam(title)]);
  const query = usePeriodQuery<T>(period, parts, { ...whole, offset, limit: PAGE_ROWS }, 1, before);
  const pastTheEnd = !query.outdated && !!query.data?.offset && query.data.offset >= query.data.total;
  useEffect(() => {
    if (pastTheEnd) redirect(hrefWith({ [offsetParam(title)]: undefined }));
  }, [pastTheEnd]);
  const other = before && rangeOf(before);
  const periods = { ...query.data?.range, before_from: other?.from, before_to: other?.to };
  return { title, sorts, query, csvUrl: apiUrl(parts, { ...whole, ...periods, format: "csv" }) };
}

interface Props<T, Row> {
  list: PagedList<T>;
  rows: (data: T) => Row[];
  columns: Column<Row>[];
  /** What the search box says. */
  find: string;
  note?: ComponentChildren;
  actions?: ComponentChildren;
  empty: ComponentChildren;
  isSelected?: (row: Row) => boolean;
}

export function PagedTable<T extends Page, Row>({ list, rows, find, note, actions, empty, ...table }: Props<T, Row>) {
  const { title, sorts, query, csvUrl } = list;
  const search = useRoute().params[searchParam(title)];
  const saving = useAction();
  const save = () => saving.run(async () => download(`${csvName(title)}.csv`, await (await request(csvUrl)).blob()));
  const onFind = (text?: string) => redirect(hrefWith({ [searchParam(title)]: text, [offsetParam(title)]: undefined }));
  const controls = (
    <>
      {actions}
      <FindBox label={find} value={search} onChange={onFind} />
      {query.data && <Pager title={title} page={query.data} size={PAGE_ROWS} />}
      <button
        class="button quiet"
        aria-label={`Export ${title} as CSV`}
        disabled={!query.data?.total || saving.busy}
        onClick={save}
      >
        <Icon name="download" /> CSV
      </button>
    </>
  );
  const nothing = search ? <Empty title="Nothing matches the search" /> : empty;
  return (
    <Panel title={title} note={note} actions={controls}>
      {saving.failure && <Notice tone="bad" title={saving.failure} />}
      <Answer query={query} what={`the ${title.toLowerCase()}`}>
        {(data) =>
          data.total ? <Table key={data.offset} title={title} sorts={sorts} rows={rows(data)} {...table} /> : nothing
        }
      </Answer>
    </Panel>
  );
}
