#include "store/ingest/intake.h"

#include <pthread.h>

#include "base/memory.h"
#include "store/ingest/alert_notes.h"
#include "store/ingest/chunks.h"
#include "store/ingest/gap_notes.h"
#include "store/ingest/health_rows.h"
#include "store/ingest/incident_rows.h"
#include "store/ingest/intervals.h"
#include "store/reimport/feed_overlap.h"
#include "store/reimport/overlap.h"

enum { CAPTURE_BATCH_BYTES = 2 << 20, LIVE_BATCH_BYTES = 1 << 20, BATCHES_IN_SPOOL = 16 };

struct path_intake {
    /* The sink's own. */
    struct overlap overlap;
    struct intervals intervals;
    struct second_values values;

    struct chunks chunks; /* under the lock */
};

struct intake {
    struct spool *spool;
    size_t batch_bytes;
    struct path_intake *paths;

    /* The sink's own, which waits for the database without the lock. */
    struct lookup lookup;
    struct feed_overlap feed_overlap;
    struct health_rows health;
    struct incident_rows incidents;

    pthread_mutex_t lock; /* guards the rest, and is never held while waiting */
    struct draft draft;
    struct alert_notes alerts;
    struct gap_notes gaps;
    uint64_t offered;
};

struct intake *intake_create(const struct run *run, const struct store_options *options, struct spool *spool)
{
    struct intake *intake = must_calloc(1, sizeof *intake);
    intake->spool = spool;
    intake->paths = must_calloc(options->paths->count + 1, sizeof *intake->paths);
    intake->batch_bytes = run->from_capture
                              ? CAPTURE_BATCH_BYTES
                              : min_ns(LIVE_BATCH_BYTES, options->settings->spool_size / BATCHES_IN_SPOOL);
    pthread_mutex_init(&intake->lock, NULL);
    draft_init(&intake->draft, run, options->streams, options->paths);
    return intake;
}

int intake_look_back(struct intake *intake, struct pool *pool, struct error *err)
{
    intake->lookup.pool = pool;
    intake->lookup.appliance = intake->draft.run.appliance;
    PGresult *paths = stored_second_ask_paths(&intake->lookup);
    for (size_t i = 0; i < intake->draft.paths->count; i++)
        overlap_init(&intake->paths[i].overlap, paths, intake->draft.names[i].id);
    PQclear(paths);
    feed_overlap_init(&intake->feed_overlap, &intake->lookup, intake->draft.streams);
    return intake_has_failed(intake, err) ? -1 : 0;
}

bool intake_has_failed(const struct intake *intake, struct error *why)
{
    bool failed = intake->lookup.failed;
    if (failed)
        *why = intake->lookup.failure;
    return failed;
}

static void free_paths(struct intake *intake)
{
    for (size_t i = 0; i < intake->draft.paths->count; i++) {
        chunks_free(&intake->paths[i].chunks);
        overlap_free(&intake->paths[i].overlap);
        second_values_free(&intake->paths[i].values);
    }
    free(intake->paths);
}

void intake_free(struct intake *intake)
{
    if (!intake)
        return;
    free_paths(intake);
    feed_overlap_free(&intake->feed_overlap);
    health_rows_free(&intake->health);
    incident_rows_free(&intake->incidents);
    gap_notes_free(&intake->gaps);
    draft_free(&intake->draft);
    free(intake);
}

static void seal_draft(struct intake *intake, bool last)
{
    uint64_t confirmed = spool_confirmed(intake->spool, intake->draft.run.id);
    alert_notes_write(&intake->alerts, &intake->draft, confirmed);
    gap_notes_write(&intake->gaps, &intake->draft, confirmed);
    spool_add(intake->spool, draft_seal(&intake->draft, last));
}

static struct intake *enter(void *context)
{
    struct intake *intake = context;
    pthread_mutex_lock(&intake->lock);
    return intake;
}

static void leave(struct intake *intake)
{
    bool full = intake->draft.bytes.length >= intake->batch_bytes;
    if (full)
        seal_draft(intake, false);
    pthread_mutex_unlock(&intake->lock);
    if (full)
        spool_wait_for_room(intake->spool);
}

static void take_journeys(void *context, const struct journey_batch *batch)
{
    struct intake *intake = context;
    struct path_intake *path = &intake->paths[batch->path_index];
    if (intake->lookup.failed)
        return;
    second_values_add(&path->values, batch);
    if (intake->draft.run.from_capture) {
        intervals_see_journeys(&path->intervals, batch);
        if (overlap_hold(&path->overlap, &intake->lookup, batch) || intake->lookup.failed)
            return;
    }
    enter(intake);
    intake->offered += chunks_add(&path->chunks, &intake->draft, batch);
    leave(intake);
}

static void take_interval(void *context, const struct interval *interval)
{
    struct intake *intake = context;
    struct path_intake *path = &intake->paths[interval->path_index];
    if (intake->lookup.failed)
        return;
    enter(intake);
    struct draft *draft = &intake->draft;
    chunks_close(&path->chunks, draft, interval->second);
    uint64_t part = intervals_name(&path->intervals, draft, interval);
    if (draft->run.from_capture)
        intake->offered += overlap_end_second(&path->overlap, draft, part, interval, &path->values, &path->chunks);
    else
        intervals_add(draft, part, interval, &path->values, &path->chunks);
    chunks_forget_parts(&path->chunks);
    second_values_free(&path->values);
    leave(intake);
}

static void take_incident(void *context, const struct incident *incident)
{
    struct intake *intake = enter(context);
    incident_rows_add(&intake->incidents, &intake->draft, incident);
    leave(intake);
}

static void release_feed_rows(struct intake *intake, int64_t settled_ns)
{
    if (!intake->feed_overlap.waiting.count || intake->lookup.failed)
        return;
    bool shares = false;
    for (size_t i = 0; i < intake->draft.paths->count; i++)
        shares |= intake->paths[i].overlap.shares;
    feed_overlap_release(&intake->feed_overlap, &intake->draft, shares, settled_ns);
}

static void take_health(void *context, const struct health *health, int64_t settled_ns)
{
    struct intake *intake = context;
    if (intake->lookup.failed)
        return;
    size_t count = health_rows_take_feeds(&intake->health, &intake->draft.run, health), plain = 0;
    struct feed_row *rows = intake->health.feeds;
    for (size_t i = 0; i < count; i++)
        if (!intake->draft.run.from_capture || !feed_overlap_hold(&intake->feed_overlap, &intake->lookup, &rows[i]))
            rows[plain++] = rows[i];
    if (intake->lookup.failed) {
        while (plain)
            buffer_free(&rows[--plain].channels);
        return;
    }
    enter(intake);
    for (size_t i = 0; i < plain; i++)
        feed_row_add(&intake->draft, &rows[i]);
    release_feed_rows(intake, settled_ns);
    health_rows_add(&intake->draft, health);
    /* A second that has begun may still be given whole. */
    int64_t limit_ns = min_ns(settled_ns, health->time_ns);
    intake->draft.settled_ns = limit_ns > 0 ? limit_ns - limit_ns % NS_PER_S : TIME_NONE;
    health_rows_note_watch(&intake->draft, health);
    leave(intake);
}

struct results_sink intake_sink(struct intake *intake)
{
    return (struct results_sink){intake, take_journeys, take_interval, take_incident, take_health};
}

static void take_alert(void *context, enum alert_change change, const struct alert *alert)
{
    (void)change;
    struct intake *intake = enter(context);
    if (alert_notes_are_full(&intake->alerts, &intake->draft))
        seal_draft(intake, false);
    alert_notes_add(&intake->alerts, &intake->draft, alert);
    pthread_mutex_unlock(&intake->lock);
}

struct alert_listener intake_alert_listener(struct intake *intake)
{
    return (struct alert_listener){intake, take_alert};
}

void intake_follow(struct intake *intake, const struct config_change *change)
{
    enter(intake);
    for (size_t i = 0; i < intake->draft.paths->count; i++)
        chunks_close(&intake->paths[i].chunks, &intake->draft, INT64_MAX);
    seal_draft(intake, false);
    free_paths(intake);
    intake->paths = must_calloc(change->paths->count + 1, sizeof *intake->paths);
    draft_set_config(&intake->draft, change->streams, change->paths);
    health_rows_count_from(&intake->health, change->health);
    pthread_mutex_unlock(&intake->lock);
}

void intake_note_gap(struct intake *intake, const struct gap *gap)
{
    enter(intake);
    gap_notes_add(&intake->gaps, &intake->draft, gap);
    pthread_mutex_unlock(&intake->lock);
}

uint64_t intake_seal(struct intake *intake, enum seal seal)
{
    enter(intake);
    for (size_t i = 0; seal != SEAL_FINISHED && i < intake->draft.paths->count; i++)
        chunks_close(&intake->paths[i].chunks, &intake->draft, INT64_MAX);
    if (seal != SEAL_FINISHED)
        release_feed_rows(intake, INT64_MAX);
    bool has_news = !draft_is_empty(&intake->draft) || alert_notes_have_news(&intake->alerts, &intake->draft) ||
                    gap_notes_have_news(&intake->gaps, &intake->draft);
    if (has_news)
        seal_draft(intake, false);
    /* The spool never drops a run's last batch, so that one is kept small. */
    if (seal == SEAL_LAST)
        seal_draft(intake, true);
    uint64_t latest = intake->draft.number - 1;
    pthread_mutex_unlock(&intake->lock);
    return latest;
}

void intake_read_counters(struct intake *intake, struct store_counters *counters)
{
    enter(intake);
    counters->offered = intake->offered;
    pthread_mutex_unlock(&intake->lock);
}
