import { disconnectedSince, useLive } from "../api/live";
import { Notice } from "../components/Notice";
import { Instant } from "../components/values";
import { useObservable } from "../state/observable";

/** Trouble that colours everything on the page. */
export function Banners({ hasDatabase }: { hasDatabase: boolean }) {
  const since = useObservable(disconnectedSince);
  const database = useLive()?.database;
  return (
    <div class="banners">
      {since !== undefined ? (
        <Notice tone="bad" title="Disconnected from the appliance.">
          These figures stopped at <Instant ns={since} dated={false} />. The page reconnects by itself; if it does not,
          check that hopstitch is running.
        </Notice>
      ) : (
        hasDatabase && database?.up === false && (
          <Notice tone="warning" title="The database is down.">
            Capture, live figures and alerts go on, and journeys wait in the spool. History and search return with
            PostgreSQL. <span class="block muted">{database.error}</span>
          </Notice>
        )
      )}
    </div>
  );
}
