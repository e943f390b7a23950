/* One batch into the database, in one transaction. */
#pragma once

#include "store/identity/identity.h"
#include "store/ingest/spool.h"

/* `err` is set unless the batch is stored or known. After a failure the connection is closed. */
struct receipt commit_batch(struct database *database, struct identity *identity, const struct loan *loan,
                            struct error *err);
