import { apiUrl } from "../../api/client";
import { useQuery } from "../../api/query";
import type { Api } from "../../api/types";
import { Answer } from "../../components/Answer";
import { Badge } from "../../components/Badge";
import { type Column, FaultCount } from "../../components/columns";
import { usePage } from "../../components/Pager";
import { Panel } from "../../components/Panel";
import { CsvButton, MOST_ROWS } from "../../components/Table";
import { count, words } from "../../format/quantity";

type Account = Api["Ledger"]["accounts"][number];
type Entry = Account["entries"][number];

const EVERY_MS = 2000;

const CSV_COLUMNS: Column<Entry & { account: Account }>[] = [
  { title: "Stage", value: (row) => row.account.stage },
  { title: "Name", value: (row) => row.account.name },
  { title: "Total", value: (row) => row.account.total },
  { title: "Entry", value: (row) => row.name },
  { title: "Count", value: (row) => row.count },
  { title: "Own loss", value: (row) => row.own_loss },
  { title: "Meaning", value: (row) => row.meaning },
];

const Term = ({ entry }: { entry: Entry }) => (
  <span class="ledger-term" title={entry.meaning}>
    {entry.own_loss ? <FaultCount value={entry.count} /> : <span class="figure">{count(entry.count)}</span>}{" "}
    <span class="muted">
      {words(entry.name)}
      {entry.own_loss && ", lost by this appliance"}
    </span>
  </span>
);

const AccountRow = ({ account }: { account: Account }) => (
  <tr>
    <td class="muted">{account.stage}</td>
    <td>
      <b>{account.name}</b>
    </td>
    <td class="numeric figure">{count(account.total)}</td>
    <td class="ledger-sum prose">
      {account.entries
        .filter((entry) => entry.count !== 0)
        .map((entry) => (
          <Term key={entry.name} entry={entry} />
        ))}
    </td>
    <td>{account.balanced ? <Badge tone="ok">balances</Badge> : <Badge tone="bad">does not balance</Badge>}</td>
  </tr>
);

export function LedgerPanel() {
  const query = useQuery<Api["Ledger"]>(apiUrl(["ledger"]), EVERY_MS);
  const rows = (query.data?.accounts ?? []).flatMap((account) =>
    account.entries.map((entry) => ({ ...entry, account })),
  );
  const { shown, pager } = usePage("Ledger", query.data?.accounts ?? [], MOST_ROWS);
  return (
    <Panel
      title="Ledger"
      note="Where everything since the start has gone"
      actions={
        <>
          {pager}
          <CsvButton title="Ledger" columns={CSV_COLUMNS} rows={rows} />
        </>
      }
    >
      <Answer query={query} what="the ledger">
        {() => (
          <div class="table-scroll ledger">
            <table aria-label="Ledger">
              <thead>
                <tr>
                  {["Stage", "Of", "Total", "Went to", "Sum"].map((title) => (
                    <th key={title} scope="col" class={title === "Total" ? "numeric" : undefined}>
                      {title}
                    </th>
                  ))}
                </tr>
              </thead>
              <tbody>
                {shown.map((account) => (
                  <AccountRow key={`${account.stage} ${account.name}`} account={account} />
                ))}
              </tbody>
            </table>
          </div>
        )}
      </Answer>
    </Panel>
  );
}
