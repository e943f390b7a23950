#include "store/ingest/intake.h"

#include <pthread.h>

#include "base/memory.h"
#include "store/ingest/alert_notes.h"
#include "store/ingest/chunks.h"
#include "store/ingest/clock_errors.h"
#include "store/ingest/gap_notes.h"
#include "store/ingest/health_rows.h"
#include "store/ingest/incident_rows.h"
#include "store/ingest/intervals.h"
#include "store/ingest/order_rows.h"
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
    struct orders *orders;
    bool is_pausing;

    pthread_mutex_t lock; /* guards the rest, and is never held while waiting */
    struct draft draft;
    struct alert_notes alerts;
    struct gap_notes gaps;
    uint64_t offered;
};

static void take_changed_orders(void *context, const struct orders *orders, struct order *const *changed, size_t count);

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
    intake->orders =
        orders_create(options->streams, ORDER_LIMITS, (struct order_listener){intake, take_changed_orders});
    return intake;
}

int intake_look_back(struct intake *intake, struct pool *pool, struct error *err)
{
    intake->lookup.pool = pool;
    intake->lookup.appliance = intake->draft.run.appliance;
    intake->lookup.run = intake->draft.run.id;
    lookup_start(&intake->lookup);
    for (size_t i = 0; i < intake->draft.paths->count; i++)
        overlap_init(&intake->paths[i].overlap, &intake->draft.paths->items[i]);
    feed_overlap_init(&intake->feed_overlap, intake->draft.streams);
    return intake_has_failed(intake, err) ? -1 : 0;
}

void intake_set_terms(struct intake *intake, const struct overlap_terms *terms)
{
    intake->lookup.terms = *terms;
}

void intake_set_pausing(struct intake *intake, bool is_pausing)
{
    intake->is_pausing = is_pausing;
}

void intake_snapshot(struct intake *intake, struct snapshot *snapshot)
{
    struct snapshot_section around;
    if (!snapshot_begin(snapshot, &around, "store"))
        return;
    SNAPSHOT(snapshot, intake->health.started);
    SNAPSHOT(snapshot, intake->health.time_ns);
    snapshot_end(snapshot, &around);
}

void intake_carry_orders(struct intake *intake, struct snapshot *snapshot)
{
    orders_carry(intake->orders, snapshot);
}

void intake_end_capture(struct intake *intake)
{
    for (size_t i = 0; i < intake->draft.paths->count; i++)
        overlap_finish(&intake->paths[i].overlap, &intake->lookup);
}

bool intake_has_failed(const struct intake *intake, struct error *why)
{
    bool failed = intake->lookup.failed;
    if (failed)
        *why = intake->lookup.failure;
    return failed;
}

bool intake_has_refused(const struct intake *intake)
{
    return intake->lookup.has_refused;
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
    orders_free(intake->orders);
    health_rows_free(&intake->health);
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
    if (intake->draft.run.from_capture &&
        (overlap_hold(&path->overlap, &intake->lookup, batch) || intake->lookup.failed))
        return;
    second_values_add(&path->values, batch);
    intervals_see_journeys(&path->intervals, batch);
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
    uint64_t held = 0;
    if (!overlap_end_second(&path->overlap, &intake->lookup, draft, interval, &held))
        intervals_add(&path->intervals, draft, interval, &path->values, &path->chunks);
    intake->offered += held;
    chunks_forget_parts(&path->chunks);
    second_values_free(&path->values);
    leave(intake);
}

static void take_incident(void *context, const struct incident *incident)
{
    struct intake *intake = context;
    if (intake->draft.run.from_capture &&
        (feed_overlap_has_incident(&intake->feed_overlap, &intake->lookup, incident) || intake->lookup.failed))
        return;
    enter(intake);
    incident_rows_add(&intake->draft, incident);
    leave(intake);
}

static void take_orders(void *context, const struct order_round *round)
{
    orders_take(((struct intake *)context)->orders, round);
}

static void take_changed_orders(void *context, const struct orders *orders, struct order *const *changed, size_t count)
{
    struct intake *intake = context;
    for (size_t i = 0; i < count && !intake->lookup.failed; i++) {
        const struct order *order = changed[i];
        if (intake->draft.run.from_capture &&
            (feed_overlap_has_order(&intake->feed_overlap, &intake->lookup, orders_stream_name(orders, order),
                                    order->first_ns, order->was_sent) ||
             intake->lookup.failed))
            continue;
        enter(intake);
        order_rows_add(&intake->draft, orders, order);
        leave(intake);
    }
}

/* False if it was stored already. */
static bool take_feed_row(struct intake *intake, struct feed_row *row)
{
    const enum feed_verdict verdict =
        intake->draft.run.from_capture ? feed_overlap_judge(&intake->feed_overlap, &intake->lookup, row) : FEED_ROW_NEW;
    if (verdict == FEED_ROW_STORED || intake->lookup.failed) {
        buffer_free(&row->channels);
        return false;
    }
    enter(intake);
    if (verdict == FEED_ROW_NEW)
        feed_row_add(&intake->draft, row);
    else
        feed_overlap_add_excess(&intake->feed_overlap, &intake->draft, row);
    pthread_mutex_unlock(&intake->lock);
    return true;
}

static void take_health(void *context, const struct health *health, int64_t settled_ns)
{
    struct intake *intake = context;
    orders_flush(intake->orders);
    const size_t count = health_rows_take_feeds(&intake->health, &intake->draft.run, health);
    bool is_new = !intake->draft.run.from_capture && intake->health.started;
    for (size_t i = 0; i < count; i++)
        is_new |= take_feed_row(intake, &intake->health.feeds[i]);
    const bool with_clocks = !intake->is_pausing && health->clock_count &&
                             !(intake->draft.run.from_capture &&
                               feed_overlap_has_clocks(&intake->feed_overlap, &intake->lookup, health->time_ns));
    if (intake->lookup.failed)
        return;
    enter(intake);
    health_rows_add(&intake->draft, health, with_clocks);
    if (is_new)
        clock_errors_add(&intake->draft, health, intake->health.second);
    /* A second that has begun may still be given whole. */
    int64_t limit_ns = min_ns(settled_ns, health->time_ns);
    intake->draft.settled_ns = limit_ns > 0 ? limit_ns - limit_ns % NS_PER_S : TIME_NONE;
    health_rows_note_watch(&intake->draft, health);
    leave(intake);
}

struct results_sink intake_sink(struct intake *intake)
{
    return (struct results_sink){intake,        take_journeys, take_interval,
                                 take_incident, take_health,   .orders = take_orders};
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
    orders_follow(intake->orders, change->streams);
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
