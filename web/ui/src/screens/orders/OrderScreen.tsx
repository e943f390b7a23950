import "./orders.css";

import { apiUrl } from "../../api/client";
import { useConfig } from "../../api/config";
import { useQuery } from "../../api/query";
import type { Api, Journey, Order } from "../../api/types";
import { Answer } from "../../components/Answer";
import { actionColumn, textColumn } from "../../components/columns";
import { Meter } from "../../components/Meter";
import { Empty, Notice } from "../../components/Notice";
import { Heading, Panel } from "../../components/Panel";
import { QueryTable } from "../../components/QueryTable";
import { Instant, Stat, Stats, WireText } from "../../components/values";
import { ABSENT } from "../../format/duration";
import { plural, words } from "../../format/quantity";
import { idColumn, statusColumn, timeOfDayColumn, totalColumn } from "../../journeys/columns";
import { OrderLatency, Outcome, UNSEEN } from "../../orders/columns";
import { around, rangeParams } from "../../state/period";
import { type Params, href } from "../../state/route";
import { PacketsButton } from "../journey/evidence";
import { History } from "./History";

type Detail = Api["OrderDetail"];

/** Even an order that has ended can have a fill busted, or a journey stored late. */
const LOOK_AGAIN_MS = 5000;
const SURROUNDING_SECONDS = 30n;

const Figures = ({ order }: { order: Order }) => (
  <Stats>
    <Stat
      label="Filled"
      note={[
        order.quantity && <Meter share={Number(order.filled) / Number(order.quantity)} />,
        `${plural(order.fills, "fill")}, ${plural(order.replaces, "replace")}`,
      ]}
    >
      {order.filled ?? ABSENT} of {order.quantity ?? "unknown"}
    </Stat>
    <Stat
      label="Price"
      note={order.average_price && `filled at ${Number(Number(order.average_price).toPrecision(9))} on average`}
    >
      {order.price ?? ABSENT}
    </Stat>
    <Stat label="Ack" note="from its sending">
      <OrderLatency order={order} ns={order.ack_ns} exact />
    </Stat>
    <Stat label="First fill" note="from its sending">
      <OrderLatency order={order} ns={order.first_fill_ns} exact />
    </Stat>
  </Stats>
);

function Names({ order, ids }: Detail) {
  const { stream, session, parent, time } = order;
  const nearby = href("orders", { stream, session, ...rangeParams(around(time, time, SURROUNDING_SECONDS)) });
  return (
    <Panel title="Details">
      <dl class="pairs">
        <dt>{order.sent ? "Sent" : "First seen"}</dt>
        <dd>
          <Instant ns={time} />
        </dd>
        <dt>Ended</dt>
        <dd>
          <Instant ns={order.ended} /> <WireText text={order.reason ?? ""} />
        </dd>
        <dt>Session</dt>
        <dd>
          <a href={nearby}>
            <WireText text={session} />
          </a>{" "}
          on the stream {stream} of {order.appliance}
        </dd>
        <dt>IDs</dt>
        <dd>{ids.map((id, index) => [index > 0 && ", ", <WireText text={id} />])}</dd>
        {parent !== null && [
          <dt>Parent</dt>,
          <dd>
            <a href={href("search", { id: parent })}>
              <WireText text={parent} />
            </a>
          </dd>,
        ]}
      </dl>
    </Panel>
  );
}

function Journeys({ order }: { order: Order }) {
  const { hub } = useConfig();
  const query = useQuery<Api["Journeys"]>(apiUrl(["orders", order.key, "journeys"]), LOOK_AGAIN_MS);
  return (
    <QueryTable
      title="Journeys"
      note="with one of its messages as a step"
      query={query}
      rows={(answer) => answer.journeys}
      columns={[
        timeOfDayColumn,
        textColumn<Journey>("Path", (journey) => journey.path),
        idColumn,
        statusColumn,
        totalColumn,
        ...(hub ? [] : [actionColumn<Journey>((journey) => <PacketsButton key={journey.key} journey={journey} />)]),
      ]}
      empty={<Empty title="No stored journey has its messages">A journey shows a few seconds after it ends.</Empty>}
    />
  );
}

function OrderView({ detail }: { detail: Detail }) {
  const { order } = detail;
  return (
    <div class="stack order">
      <Heading title={["Order ", <WireText text={order.id ?? order.venue_id ?? "without an ID"} />]}>
        <span class="muted">
          <WireText text={words(order.side ?? "")} /> <WireText text={order.symbol ?? ""} />
        </span>
        <Outcome order={order} />
      </Heading>
      {order.unseen && (
        <Notice tone="warning" title="This may not be the whole order.">
          {UNSEEN[order.unseen]}
        </Notice>
      )}
      <Figures order={order} />
      <History {...detail} />
      <Journeys order={order} />
      <Names {...detail} />
    </div>
  );
}

export function OrderScreen({ params: { key } }: { params: Params }) {
  const query = useQuery<Detail>(key ? apiUrl(["orders", key]) : undefined, LOOK_AGAIN_MS);
  if (!key) return <Empty title="This address names no order">Find one by its ID in the box above.</Empty>;
  return (
    <Answer query={query} what="the order">
      {(detail) => <OrderView key={detail.order.key} detail={detail} />}
    </Answer>
  );
}
