/* The thread that takes batches from the spool to the database. */
#pragma once

#include "store/identity/identity.h"
#include "store/ingest/spool.h"
#include "store/server/server.h"

/* How the writer and upkeep set up their connections. */
extern const char writing_setup[];

struct writer;

/* Connects and migrates; with `may_wait`, later if the server is away. */
struct writer *writer_open(struct server *server, struct spool *spool, struct identity *identity, bool may_wait,
                           struct error *err);
/* If a sink has to wait for a database that stays away, it drops all that comes. */
int writer_start(struct writer *writer, struct error *err);
/* Ends the spool and stores what it has, for as long as the database takes it. Takes NULL. */
void writer_stop(struct writer *writer);

/* Whether the database is taking batches; if not, `why` is set. */
bool writer_is_up(struct writer *writer, struct error *why);
/* Whether the database was found with, or brought to, this release's schema. */
bool writer_schema_is_ready(const struct writer *writer);
/* Whether the server has said that its disk is full, since the last call. */
bool writer_has_met_full_disk(struct writer *writer);
/* Whether any batch was refused or given up on; if so, `why` is set. */
bool writer_has_lost(struct writer *writer, struct error *why);
