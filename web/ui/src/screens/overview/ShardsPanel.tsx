import type { Shard } from "../../api/types";
import { Badge } from "../../components/Badge";
import { type Column, textColumn } from "../../components/columns";
import { Table } from "../../components/Table";

const COLUMNS: Column<Shard>[] = [
  textColumn("Shard", (shard) => shard.name),
  textColumn(
    "State",
    (shard) => (shard.up ? "up" : "down"),
    (shard) => (shard.up ? <Badge tone="ok">up</Badge> : <Badge tone="bad">down</Badge>),
  ),
  textColumn("Appliances", (shard) =>
    shard.appliances.map((name) => (shard.silent.includes(name) ? `${name} (silent)` : name)).join(", "),
  ),
  textColumn("Problem", (shard) => shard.problem),
];

export const ShardsPanel = ({ shards }: { shards: Shard[] }) => (
  <section class="panel">
    <Table title="Shards" rows={shards} columns={COLUMNS} />
  </section>
);
