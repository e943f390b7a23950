import { useConfig } from "../../api/config";
import type { Api, Order } from "../../api/types";
import type { Column } from "../../components/columns";
import { Empty } from "../../components/Notice";
import { PagedTable, usePagedList } from "../../components/PagedTable";
import { offsetParam } from "../../components/Pager";
import { Heading } from "../../components/Panel";
import { ParamChip } from "../../components/ParamChip";
import { PeriodPicker } from "../../components/PeriodPicker";
import { Select } from "../../components/Select";
import { WireText } from "../../components/values";
import { count, plural } from "../../format/quantity";
import { OUTCOMES, orderColumns } from "../../orders/columns";
import { StorageGaps } from "../../orders/StorageGaps";
import { periodOf } from "../../state/period";
import { type ParamChanges, type Params, change, hrefWith } from "../../state/route";

const TITLE = "Orders";
const SORTS = {
  Time: "time",
  Symbol: "symbol",
  Quantity: "quantity",
  Filled: "filled",
  Ack: "ack",
  "First fill": "first_fill",
};

const fromFirstPage = (changes: ParamChanges) => ({ ...changes, [offsetParam(TITLE)]: undefined });

/** A click on a session or a symbol narrows the list to it. */
function narrowing(column: Column<Order>): Column<Order> {
  const name = column.title.toLowerCase();
  if (name !== "session" && name !== "symbol") return column;
  const show = (order: Order) => {
    const text = order[name];
    if (text === null) return column.show?.(order);
    return (
      <a class="order-filter" title={`Only this ${name}`} href={hrefWith(fromFirstPage({ [name]: text }))}>
        <WireText text={text} />
      </a>
    );
  };
  return { ...column, show };
}

export function OrdersScreen({ params }: { params: Params }) {
  const { streams, hub } = useConfig();
  const followed = streams.filter((stream) => stream.orders);
  const { outcome, stream, session, symbol, id } = params;
  const question = { outcome, stream, session, symbol, id };
  const list = usePagedList<Api["Orders"]>(TITLE, SORTS, periodOf(params), ["orders"], question);
  const { data } = list.query;
  return (
    <>
      <Heading title={TITLE}>
        <Select
          label="Stream"
          value={stream}
          options={[[undefined, "any"], ...followed.map(({ name }) => [name, name] as const)]}
          onChange={(stream) => change(fromFirstPage({ stream }))}
        />
        <Select
          label="Outcome"
          value={outcome}
          options={[[undefined, "any"], ...OUTCOMES.map((name) => [name, name] as const)]}
          onChange={(outcome) => change(fromFirstPage({ outcome }))}
        />
        <ParamChip name="session" value={session} />
        <ParamChip name="symbol" value={symbol} />
        <ParamChip name="id" value={id} />
        <PeriodPicker />
      </Heading>
      <StorageGaps gaps={data?.gaps} />
      <div class="long-list">
        <PagedTable
          list={list}
          rows={(answer) => answer.orders}
          columns={orderColumns(hub).map(narrowing)}
          find="ID, symbol or session"
          note={data && `${count(data.orders.length)} of ${plural(data.total, "order")} that began in the period`}
          empty={
            <Empty title="No stored order fits">
              {followed.length ? "Zoom out or clear a filter." : "No stream has orders: true in the config."}
            </Empty>
          }
        />
      </div>
    </>
  );
}
