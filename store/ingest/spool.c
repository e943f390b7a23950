#include "store/ingest/spool.h"

#include <errno.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "store/ingest/spool_files.h"
#include "store/wakeup.h"

enum { DISK_BLOCK = 4096, MEMORY_LIMIT = 128 << 20, MEMORY_WITHOUT_DISK = 24 << 20 };
#define DROPPING_NS (10 * NS_PER_S)

static const char spool_full[] = "spool_full";

struct entry {
    TAILQ_ENTRY(entry) link;
    struct batch_header header;
    struct buffer bytes; /* empty while only on disk */
    int64_t size, added_ns;
    uint64_t serial; /* of its file, or 0. Entries with files come first */
    bool lent, saving;
    struct receipt doubt; /* of an attempt that may have been committed */
};

struct spool {
    struct wakeup wakeup;
    TAILQ_HEAD(entries, entry) entries;
    int folder;
    int64_t limit_bytes, disk_bytes, unsaved_bytes, dropping_until_ns;
    int64_t most_disk_bytes; /* that the disk has room for */
    uint64_t last_serial;
    struct batch_header confirmed;
    const char *drop_cause;
    bool ended;
    struct store_counters counters;
};

static int64_t disk_size(const struct entry *entry)
{
    return (entry->size + DISK_BLOCK - 1) / DISK_BLOCK * DISK_BLOCK;
}

/* The caller removes the file, whose serial this returns, once it has let go of the lock: the sink needs that. */
static uint64_t take_out(struct spool *spool, struct entry *entry)
{
    uint64_t serial = entry->serial;
    TAILQ_REMOVE(&spool->entries, entry, link);
    if (serial)
        spool->disk_bytes -= disk_size(entry);
    else
        spool->unsaved_bytes -= entry->size;
    buffer_free(&entry->bytes);
    free(entry);
    return serial;
}

static void remove_file_unlocked(struct spool *spool, uint64_t serial)
{
    if (!serial)
        return;
    wakeup_tell_and_unlock(&spool->wakeup);
    spool_file_remove(spool->folder, serial);
    wakeup_lock(&spool->wakeup);
}

static uint64_t drop(struct spool *spool, struct entry *entry)
{
    spool->counters.dropped += entry->header.journeys;
    spool->counters.batches_dropped++;
    spool->dropping_until_ns = clock_steady_ns() + DROPPING_NS;
    return take_out(spool, entry);
}

/* The database learns of a loss from the next batch of the run, so there must be one. */
static bool may_drop(const struct entry *entry)
{
    const struct entry *next = TAILQ_NEXT(entry, link);
    return !entry->lent && !entry->saving && entry->doubt.fate != FATE_IN_DOUBT && next &&
           next->header.run == entry->header.run;
}

static struct entry *first_unsaved(struct spool *spool)
{
    struct entry *first = NULL;
    for (struct entry *entry = TAILQ_LAST(&spool->entries, entries); entry && !entry->serial;
         entry = TAILQ_PREV(entry, entries, link))
        first = entry;
    return first;
}

static bool drop_oldest_file(struct spool *spool)
{
    struct entry *entry = TAILQ_FIRST(&spool->entries);
    while (entry && entry->serial && !may_drop(entry))
        entry = TAILQ_NEXT(entry, link);
    if (!entry || !entry->serial)
        return false;
    remove_file_unlocked(spool, drop(spool, entry));
    return true;
}

static int recover(void *context, uint64_t serial, const struct buffer *start, int64_t size, struct error *err)
{
    struct spool *spool = context;
    struct batch_header header = {0};
    if (batch_read_header(start->data, start->length, &header) == BATCH_NEWER)
        return error_set(err, "it holds batches of version %u, from a newer hopstitch; run that one to store them",
                         header.version);
    /* A damaged one keeps its place, and is found out when its turn comes. */
    struct entry *entry = must_calloc(1, sizeof *entry);
    *entry = (struct entry){.header = header, .size = size, .serial = serial};
    TAILQ_INSERT_TAIL(&spool->entries, entry, link);
    spool->disk_bytes += disk_size(entry);
    spool->last_serial = serial;
    spool->counters.recovered += header.journeys;
    return 0;
}

struct spool *spool_open(int folder, int64_t limit_bytes, struct error *err)
{
    struct spool *spool = must_calloc(1, sizeof *spool);
    *spool = (struct spool){.wakeup = WAKEUP_INIT,
                            .folder = folder,
                            .limit_bytes = limit_bytes,
                            .most_disk_bytes = INT64_MAX,
                            .drop_cause = spool_full};
    TAILQ_INIT(&spool->entries);
    if (folder < 0 || spool_files_list(folder, recover, spool, err) == 0)
        return spool;
    spool_free(spool);
    return NULL;
}

void spool_free(struct spool *spool)
{
    if (!spool)
        return;
    for (struct entry *entry = TAILQ_FIRST(&spool->entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        buffer_free(&entry->bytes);
        free(entry);
    }
    if (spool->folder >= 0)
        close(spool->folder);
    free(spool);
}

void spool_add(struct spool *spool, struct buffer bytes)
{
    struct entry *added = must_calloc(1, sizeof *added);
    *added = (struct entry){.bytes = bytes, .size = (int64_t)bytes.length, .added_ns = clock_steady_ns()};
    batch_read_header(bytes.data, bytes.length, &added->header);
    wakeup_lock(&spool->wakeup);
    TAILQ_INSERT_TAIL(&spool->entries, added, link);
    spool->unsaved_bytes += added->size;
    struct entry *next = spool->folder >= 0 && spool->unsaved_bytes > MEMORY_LIMIT ? first_unsaved(spool) : NULL;
    for (struct entry *entry = next; entry && spool->unsaved_bytes > MEMORY_LIMIT; entry = next) {
        next = TAILQ_NEXT(entry, link);
        if (may_drop(entry))
            drop(spool, entry);
    }
    wakeup_tell_and_unlock(&spool->wakeup);
}

static bool is_blocking(const struct spool *spool)
{
    return spool->folder < 0 && spool->unsaved_bytes > MEMORY_WITHOUT_DISK;
}

void spool_wait_for_room(struct spool *spool)
{
    wakeup_lock(&spool->wakeup);
    while (is_blocking(spool))
        wakeup_wait(&spool->wakeup);
    wakeup_unlock(&spool->wakeup);
}

bool spool_is_blocking(struct spool *spool)
{
    wakeup_lock(&spool->wakeup);
    bool blocking = is_blocking(spool);
    wakeup_unlock(&spool->wakeup);
    return blocking;
}

bool spool_has_records(struct spool *spool)
{
    wakeup_lock(&spool->wakeup);
    const struct entry *entry = TAILQ_FIRST(&spool->entries);
    while (entry && !entry->header.records_length)
        entry = TAILQ_NEXT(entry, link);
    wakeup_unlock(&spool->wakeup);
    return entry != NULL;
}

void spool_set_room(struct spool *spool, int64_t room_bytes)
{
    wakeup_lock(&spool->wakeup);
    spool->most_disk_bytes = spool->disk_bytes + max_ns(room_bytes, 0);
    wakeup_unlock(&spool->wakeup);
}

/* Returns 0 or an errno. */
static int write_entry(struct spool *spool, struct entry *entry, uint64_t serial)
{
    /* Retention is about to make room, so nothing is dropped for that. At the end, memory is no place to wait. */
    if (spool->disk_bytes + disk_size(entry) > spool->most_disk_bytes && !spool->ended)
        return ENOSPC;
    while (spool->disk_bytes + disk_size(entry) > min_ns(spool->limit_bytes, spool->most_disk_bytes) &&
           drop_oldest_file(spool))
        continue;
    for (;;) {
        wakeup_unlock(&spool->wakeup);
        int failure = spool_file_write(spool->folder, serial, &entry->bytes);
        wakeup_lock(&spool->wakeup);
        spool->counters.spool_failures += failure != 0;
        if ((failure != ENOSPC && failure != EDQUOT) || !drop_oldest_file(spool))
            return failure;
    }
}

int spool_save(struct spool *spool, int64_t before_ns, struct error *err)
{
    int failure = 0;
    wakeup_lock(&spool->wakeup);
    for (struct entry *entry = first_unsaved(spool); entry && entry->added_ns < before_ns && !failure;
         entry = TAILQ_NEXT(entry, link)) {
        entry->saving = true;
        failure = write_entry(spool, entry, spool->last_serial + 1);
        entry->saving = false;
        pthread_cond_broadcast(&spool->wakeup.changed);
        if (failure)
            continue;
        entry->serial = ++spool->last_serial;
        spool->unsaved_bytes -= entry->size;
        spool->disk_bytes += disk_size(entry);
        if (!entry->lent)
            buffer_free(&entry->bytes);
    }
    wakeup_unlock(&spool->wakeup);
    return failure ? error_set(err, "cannot write to the spool: %s", strerror(failure)) : 0;
}

/* Returns 0, or an errno; EBADMSG if the file is damaged. */
static int load(struct spool *spool, struct entry *entry)
{
    struct buffer bytes = {0};
    struct batch_header header;
    wakeup_unlock(&spool->wakeup);
    int failure = spool_file_read(spool->folder, entry->serial, entry->size, &bytes);
    if (!failure &&
        (batch_read_header(bytes.data, bytes.length, &header) != BATCH_SOUND || !batch_is_whole(&bytes, &header)))
        failure = EBADMSG;
    if (failure == EBADMSG || failure == ENOENT || failure == EIO)
        log_warning("spool file %llu is lost: %s", (unsigned long long)entry->serial,
                    failure == EBADMSG ? "it fails its checksum" : strerror(failure));
    if (failure)
        buffer_free(&bytes);
    wakeup_lock(&spool->wakeup);
    entry->bytes = bytes;
    return failure;
}

bool spool_borrow(struct spool *spool, struct loan *loan)
{
    wakeup_lock(&spool->wakeup);
    struct entry *entry;
    for (;;) {
        while (!(entry = TAILQ_FIRST(&spool->entries)) && !spool->ended)
            wakeup_wait(&spool->wakeup);
        if (!entry)
            break;
        entry->lent = true;
        int failure = entry->bytes.data ? 0 : load(spool, entry);
        if (!failure)
            break;
        if (failure == EBADMSG || failure == ENOENT || failure == EIO) {
            spool->counters.batches_damaged++;
            spool->drop_cause = "spool_damaged";
            remove_file_unlocked(spool, drop(spool, entry));
        } else if (spool->ended) {
            entry = NULL;
            break;
        } else { /* such as too many open files */
            wakeup_wait_until(&spool->wakeup, clock_steady_ns() + NS_PER_S);
        }
    }
    if (entry)
        *loan = (struct loan){entry->header, entry->bytes, spool->drop_cause};
    wakeup_unlock(&spool->wakeup);
    return entry != NULL;
}

static uint64_t settle(struct spool *spool, struct entry *entry, struct receipt receipt)
{
    if (receipt.fate == FATE_KNOWN)
        receipt = entry->doubt; /* our own attempt, or else nothing new */
    spool->counters.stored += receipt.journeys;
    spool->counters.already_stored += entry->header.journeys - receipt.journeys;
    spool->counters.hops_stored += receipt.hops;
    spool->counters.batches_stored++;
    spool->confirmed = entry->header;
    spool->drop_cause = spool_full;
    return take_out(spool, entry);
}

void spool_return(struct spool *spool, struct receipt receipt)
{
    wakeup_lock(&spool->wakeup);
    struct entry *entry = TAILQ_FIRST(&spool->entries);
    while (entry->saving)
        wakeup_wait(&spool->wakeup);
    entry->lent = false;
    spool->counters.failures += receipt.fate != FATE_STORED && receipt.fate != FATE_KNOWN;
    if (receipt.fate == FATE_STORED || receipt.fate == FATE_KNOWN) {
        remove_file_unlocked(spool, settle(spool, entry, receipt));
    } else if (receipt.fate == FATE_REFUSED) {
        spool->drop_cause = "refused";
        remove_file_unlocked(spool, drop(spool, entry));
    } else if (receipt.fate == FATE_IN_DOUBT) {
        entry->doubt = receipt;
    }
    wakeup_tell_and_unlock(&spool->wakeup);
}

void spool_end(struct spool *spool)
{
    wakeup_lock(&spool->wakeup);
    spool->ended = true;
    wakeup_tell_and_unlock(&spool->wakeup);
}

bool spool_wait_for(struct spool *spool, uint64_t run, uint64_t number, int64_t deadline_ns)
{
    wakeup_lock(&spool->wakeup);
    bool gone;
    do {
        const struct entry *first = TAILQ_FIRST(&spool->entries);
        gone = !first || (first->header.run == run && first->header.number > number);
    } while (!gone && wakeup_wait_until(&spool->wakeup, deadline_ns));
    wakeup_unlock(&spool->wakeup);
    return gone;
}

uint64_t spool_confirmed(struct spool *spool, uint64_t run)
{
    wakeup_lock(&spool->wakeup);
    uint64_t number = spool->confirmed.run == run ? spool->confirmed.number : 0;
    wakeup_unlock(&spool->wakeup);
    return number;
}

void spool_read_status(struct spool *spool, struct store_status *status)
{
    wakeup_lock(&spool->wakeup);
    status->counters = spool->counters;
    status->dropping = clock_steady_ns() < spool->dropping_until_ns;
    status->spool_bytes = spool->disk_bytes;
    status->spool_limit_bytes = spool->limit_bytes;
    wakeup_unlock(&spool->wakeup);
}
