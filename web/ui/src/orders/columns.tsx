import { useConfig } from "../api/config";
import type { Order } from "../api/types";
import { Badge, Coarse, type Tone } from "../components/Badge";
import { type Column, durationColumn, instantColumn, textColumn } from "../components/columns";
import { Duration, WireText } from "../components/values";
import { ABSENT } from "../format/duration";
import { words } from "../format/quantity";
import { href } from "../state/route";

const TONES: Record<Order["outcome"], Tone> = {
  open: "neutral",
  filled: "ok",
  cancelled: "neutral",
  rejected: "bad",
  expired: "neutral",
};

export const OUTCOMES = Object.keys(TONES) as Order["outcome"][];

/** What the appliance missed of an order. */
export const UNSEEN: Record<NonNullable<Order["unseen"]>, string> = {
  sending:
    "It began before the appliance was watching, or its first message was lost. Times from its sending are unknown.",
  messages: "Some of its messages were missed, so its history has holes and its figures may be out of date.",
  possibly: "The appliance was blind for a time while it was open, so messages may be missing.",
  forgotten: "The appliance stopped following it while it was open. What became of it is unknown.",
};

export const Outcome = ({ order: { outcome, unseen } }: { order: Order }) => (
  <span class="inline">
    <Badge tone={TONES[outcome]}>{unseen && outcome === "open" ? "open when last seen" : outcome}</Badge>
    {unseen && (
      <Badge tone="warning" title={UNSEEN[unseen]}>
        {unseen === "possibly" ? "may be incomplete" : "partly unseen"}
      </Badge>
    )}
  </span>
);

/** Orders do not store how they were stamped, so this goes by the steps that share their stream. */
export function OrderLatency({ order, ns, exact }: { order: Order; ns: number | null; exact?: boolean }) {
  const steps = useConfig().paths.flatMap((path) => path.steps);
  const coarse = steps.some(({ streams, origin }) => origin?.coarse && streams.includes(order.stream));
  return (
    <span class="inline">
      <Duration ns={ns} exact={exact} />
      {coarse && ns !== null && <Coarse />}
    </span>
  );
}

const latencyColumn = (title: string, ns: (order: Order) => number | null): Column<Order> => ({
  ...durationColumn(title, ns),
  show: (order) => <OrderLatency order={order} ns={ns(order)} />,
});

export const wireColumn = <Row,>(title: string, value: (row: Row) => string | null): Column<Row> =>
  textColumn(title, value, (row) => <WireText text={value(row) ?? ABSENT} />);

/** Quantities and prices are decimal text, so that no digit is lost. */
export const decimalColumn = <Row,>(title: string, text: (row: Row) => string | null): Column<Row> => ({
  title,
  numeric: true,
  value: (row) => (text(row) === null ? null : Number(text(row))),
  show: (row) => <span class="figure">{text(row) ?? ABSENT}</span>,
});

export const orderColumns = (hub: boolean): Column<Order>[] => [
  instantColumn("Time", (order) => order.time),
  textColumn(
    "Order",
    (order) => order.id,
    (order) => (
      <a href={href("order", { key: order.key })}>
        <WireText text={order.id ?? order.venue_id ?? "no ID"} />
      </a>
    ),
  ),
  ...(hub ? [textColumn<Order>("Appliance", (order) => order.appliance)] : []),
  wireColumn("Session", (order) => order.session),
  wireColumn("Symbol", (order) => order.symbol),
  wireColumn("Side", (order) => order.side && words(order.side)),
  decimalColumn("Price", (order) => order.price),
  decimalColumn("Quantity", (order) => order.quantity),
  decimalColumn("Filled", (order) => order.filled),
  {
    ...textColumn<Order>("Outcome", (order) => order.outcome),
    show: (order) => <Outcome order={order} />,
    exports: { outcome: (order) => order.outcome, unseen: (order) => order.unseen },
  },
  latencyColumn("Ack", (order) => order.ack_ns),
  latencyColumn("First fill", (order) => order.first_fill_ns),
];
