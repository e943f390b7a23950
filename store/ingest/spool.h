/* Sealed batches waiting for the database, oldest first: in memory, and on disk if they wait for long. Thread-safe. */
#pragma once

#include "store/ingest/batch.h"
#include "store/store.h"

struct spool;

/* The oldest batch, lent to the writer. */
struct loan {
    struct batch_header header;
    struct buffer bytes;
    const char *drop_cause; /* why batches before it are missing, if any are */
};

enum fate {
    FATE_STORED,
    FATE_KNOWN,    /* the database had the whole batch */
    FATE_FAILED,   /* to be tried again */
    FATE_IN_DOUBT, /* the same, but the commit may have happened */
    FATE_REFUSED,
};

struct receipt {
    enum fate fate;
    uint64_t journeys, hops; /* that were new */
};

/* Takes over `folder`, and the batches in it. With -1 there is no disk and nothing is dropped: see spool_wait_for_room.
 */
struct spool *spool_open(int folder, int64_t limit_bytes, struct error *err);
void spool_free(struct spool *spool);

/* Takes over the bytes. Never waits. */
void spool_add(struct spool *spool, struct buffer bytes);
void spool_wait_for_room(struct spool *spool);
/* Whether that would wait. */
bool spool_is_blocking(struct spool *spool);
/* Whether any batch still waits that has more than notes. */
bool spool_has_records(struct spool *spool);
/* Its files may grow by only so much from now on, within the limit. Past that, batches wait in memory. */
void spool_set_room(struct spool *spool, int64_t room_bytes);
/* Moves the batches that were added before `before_ns`, on the steady clock, to disk. One thread at a time. */
int spool_save(struct spool *spool, int64_t before_ns, struct error *err);

/* Waits for a batch. False once the spool has been ended and is empty. */
bool spool_borrow(struct spool *spool, struct loan *loan);
void spool_return(struct spool *spool, struct receipt receipt);
void spool_end(struct spool *spool);

/* False if the deadline came before every batch up to that one of `run` had gone. */
bool spool_wait_for(struct spool *spool, uint64_t run, uint64_t number, int64_t deadline_ns);
/* The number of the last batch of `run` to be committed, or 0. */
uint64_t spool_confirmed(struct spool *spool, uint64_t run);
/* Sets the counters that the spool keeps, `dropping`, `spool_bytes` and `spool_limit_bytes`. */
void spool_read_status(struct spool *spool, struct store_status *status);
