/*
 * The name that an appliance stores under: the config's, unless the database has given it another to tell it from a
 * namesake. Batches always have the config's, since they are made while the database may be away.
 */
#pragma once

#include "store/database.h"
#include "store/ingest/batch.h"
#include "store/server/data_dir.h"

struct identity;

/* `wanted` must outlive it. With `is_live`, it writes to the lock of `home` if that gets a new ID. */
struct identity *identity_create(const char *wanted, uint64_t run, struct home home, bool is_live);
/* Takes NULL. */
void identity_free(struct identity *identity);

/* From any thread. The text lasts as long as the identity, but a later call may give another. */
const char *identity_name(const struct identity *identity);
/* From any thread: whether the database has confirmed that name. */
bool identity_is_confirmed(const struct identity *identity);
/* From any thread: whether this run has found its data directory to be a copy of another appliance's. */
bool identity_is_new_clone(const struct identity *identity);

/* The rest is for the writer. */

/* On each new connection. */
int identity_announce(struct identity *identity, struct database *database, struct error *err);
/*
 * Before a live batch is stored. Fills `renamed` with the batch to store in its place, if that differs. It may wait to
 * see whether the name's holder is still running.
 */
int identity_admit(struct identity *identity, struct database *database, const struct buffer *batch,
                   struct buffer *renamed, struct error *err);
