// The orders that go with a journey, or with a search for journeys.
import { apiUrl } from "../../api/client";
import { useConfig } from "../../api/config";
import { type Query, useQuery } from "../../api/query";
import type { Api, Journey } from "../../api/types";
import { Empty } from "../../components/Notice";
import { QueryTable } from "../../components/QueryTable";
import { DAY } from "../../format/duration";
import { count, plural } from "../../format/quantity";
import { orderColumns } from "../../orders/columns";
import { rangeParams } from "../../state/period";
import { href } from "../../state/route";

const LOOK_AGAIN_MS = 5000;

export function JourneyOrders({ journey }: { journey: Journey }) {
  const query = useQuery<Api["JourneyOrders"]>(apiUrl(["journeys", journey.key, "orders"]), LOOK_AGAIN_MS);
  return (
    <QueryTable
      title="Order"
      query={query}
      rows={(answer) => answer.orders}
      columns={orderColumns(useConfig().hub)}
      empty={<Empty title="No stored order has one of its steps as a message" />}
    />
  );
}

export function FoundOrders({ id, query }: { id: string; query: Query<Api["Orders"]> }) {
  const { orders = [], total = 0, more, gaps } = query.data ?? {};
  const newest = BigInt(orders[0]?.time ?? 0);
  const all = href("orders", { id, ...rangeParams({ from: newest - BigInt(3650 * DAY), to: newest + 1n }) });
  return (
    <QueryTable
      title="Orders"
      note={
        more
          ? [`The ${orders.length} newest of `, <a href={all}>{count(total)}</a>]
          : query.data && plural(total, "order")
      }
      query={query}
      rows={() => orders}
      columns={orderColumns(useConfig().hub)}
      empty={
        <Empty title={`${gaps?.length ? "No order at hand" : "No order"} has this ID or this parent`}>
          {id.includes("|") && "An order goes by its own ID, without the other parts that | joins."}
        </Empty>
      }
    />
  );
}
