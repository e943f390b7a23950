import type { Api } from "../../api/types";
import { Badge, type Tone } from "../../components/Badge";
import { type Column, durationColumn, instantColumn, textColumn } from "../../components/columns";
import { TablePanel } from "../../components/Table";
import { Instant, WireText } from "../../components/values";
import { roundDuration } from "../../format/duration";
import { count, plural, words } from "../../format/quantity";
import { decimalColumn, wireColumn } from "../../orders/columns";

type Detail = Api["OrderDetail"];
type Message = Detail["messages"][number];

const toneOf = ({ role }: Message): Tone =>
  role.endsWith("rejected") ? "bad" : role === "fill" ? "ok" : /bust|correction/.test(role) ? "warning" : "neutral";

/** Each message is a mark at its time, at the end of a line for the wait since the one before. */
function timelineColumn(messages: Message[], since: (message: Message) => number): Column<Message> {
  const length = Math.max(...messages.map(since));
  const place = (message: Message) => (Math.max(since(message), 0) / (length || 1)) * 100;
  const before = new Map(messages.map((message, index) => [message, messages[index - 1] ?? message]));
  const show = (message: Message) => {
    const [from, to] = [place(before.get(message) ?? message), place(message)];
    return (
      <div class={`order-track ${toneOf(message)}`} aria-hidden="true">
        <span class="order-wait" style={{ left: `${Math.min(from, to)}%`, width: `${Math.abs(to - from)}%` }} />
        <span class={message.from_client ? "order-mark client" : "order-mark"} style={{ left: `${to}%` }} />
      </div>
    );
  };
  return { title: `Timeline, ${roundDuration(length)}`, wide: true, value: since, show, exports: {} };
}

export function History({ order, messages }: Detail) {
  const since = (message: Message) => Number(BigInt(message.time) - BigInt(order.time));
  const shown = messages.length < order.messages ? `The first ${count(messages.length)} of ` : "";
  const columns: Column<Message>[] = [
    { ...instantColumn<Message>("Time", (row) => row.time), show: (row) => <Instant ns={row.time} dated={false} /> },
    durationColumn(order.sent ? "Since sent" : "Since first seen", since, true),
    timelineColumn(messages, since),
    textColumn("From", (row) => (row.from_client ? "client" : "venue")),
    {
      ...textColumn<Message>("Message", (row) => row.role),
      show: (row) => (
        <span class="inline">
          <Badge tone={toneOf(row)}>{words(row.role)}</Badge>
          <span class="muted">
            <WireText text={row.type ?? ""} />
          </span>
        </span>
      ),
      exports: { role: (row) => row.role, type: (row) => row.type, seq: (row) => row.seq },
    },
    wireColumn("ID", (row) => row.id),
    decimalColumn("Quantity", (row) => row.quantity),
    decimalColumn("Price", (row) => row.price),
    decimalColumn("Filled", (row) => row.filled),
    decimalColumn("Of", (row) => row.order_quantity),
    ...(messages.some((row) => row.execution_id) ? [wireColumn<Message>("Execution", (row) => row.execution_id)] : []),
    ...(messages.some((row) => row.reason) ? [wireColumn<Message>("Reason", (row) => row.reason)] : []),
  ];
  const note = `${shown}${plural(order.messages, "message")}, without resends. Hollow marks are the client's`;
  return <TablePanel title="History" note={note} rows={messages} columns={columns} />;
}
