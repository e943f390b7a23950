import type { ComponentChildren } from "preact";

import type { ApiError } from "../api/client";
import { useLive } from "../api/live";
import type { Query } from "../api/query";
import { Empty, Loading } from "./Notice";

function Failure({ error, what }: { error: ApiError; what: string }) {
  const figures = useLive();
  const databaseDown = figures?.database.up === false && !figures.shards && error.status === 503;
  if (databaseDown)
    return <Empty title="This needs the database">It will load by itself when PostgreSQL is back.</Empty>;
  const retrying = error.status === 0 || error.status >= 500;
  return (
    <Empty title={`Cannot show ${what}`}>
      {error.message}
      {retrying && <span class="block">Trying again.</span>}
    </Empty>
  );
}

interface Props<T> {
  query: Query<T>;
  /** Such as "the journeys". */
  what: string;
  children: (data: T) => ComponentChildren;
}

/** A query's data, or why there is none yet. */
export function Answer<T>({ query, what, children }: Props<T>) {
  if (query.data === undefined)
    return query.error ? <Failure error={query.error} what={what} /> : <Loading what={what} />;
  return (
    <div class="answer" aria-busy={query.outdated}>
      {children(query.data)}
    </div>
  );
}
