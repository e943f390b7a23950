import { disconnectedSince, useLive } from "../api/live";
import type { Live, Shard } from "../api/types";
import { Notice } from "../components/Notice";
import { Instant } from "../components/values";
import { useObservable } from "../state/observable";

function FleetTrouble({ shards, error }: { shards: Shard[]; error: string | null }) {
  const down = shards.filter((shard) => !shard.up).map((shard) => shard.name);
  const silent = shards.flatMap((shard) => shard.silent);
  if (error !== null) {
    const title = down.length === 1 ? `Shard ${down.join()} is down.` : `Shards ${down.join(", ")} are down.`;
    return (
      <Notice tone="bad" title={down.length ? title : "The hub cannot read its shards."}>
        No figures are shown until all answer, since a part would look like low traffic.{" "}
        <span class="block muted">{error}</span>
      </Notice>
    );
  }
  return silent.length ? (
    <Notice tone="warning" title={`Nothing is coming from ${silent.join(", ")}.`}>
      Recent figures leave that traffic out. Check that hopstitch is running there.
    </Notice>
  ) : null;
}

function ConfigTrouble({ status }: { status: NonNullable<Live["config"]> }) {
  return (
    <>
      {status.refused !== null && (
        <Notice tone="warning" title="The last reload was refused.">
          The config from before <Instant ns={BigInt(status.refused)} /> is still in force. Mend the file, and reload
          it. <span class="block muted">{status.error}</span>
        </Notice>
      )}
      {status.needs_restart.length > 0 && (
        <Notice tone="warning" title="Part of the config waits for a restart.">
          Changes to these keys are not in force: <code>{status.needs_restart.join(", ")}</code>
        </Notice>
      )}
    </>
  );
}

/** Trouble that colours everything on the page. */
export function Banners({ hasDatabase }: { hasDatabase: boolean }) {
  const since = useObservable(disconnectedSince);
  const { config, database, shards } = useLive() ?? {};
  return (
    <div class="banners">
      {since !== undefined ? (
        <Notice tone="bad" title="Disconnected from the appliance.">
          These figures stopped at <Instant ns={since} dated={false} />. The page reconnects by itself; if it does not,
          check that hopstitch is running.
        </Notice>
      ) : shards ? (
        <FleetTrouble shards={shards} error={database?.error ?? null} />
      ) : (
        hasDatabase &&
        database?.up === false && (
          <Notice tone="warning" title="The database is down.">
            Capture, live figures and alerts go on, and journeys wait in the spool. History and search return with
            PostgreSQL. <span class="block muted">{database.error}</span>
          </Notice>
        )
      )}
      {config && <ConfigTrouble status={config} />}
    </div>
  );
}
