#include "store/intake.h"

#include <pthread.h>

#include "base/memory.h"
#include "store/alert_notes.h"
#include "store/chunks.h"
#include "store/health_rows.h"
#include "store/intervals.h"

enum { CAPTURE_BATCH_BYTES = 2 << 20, LIVE_BATCH_BYTES = 1 << 20, BATCHES_IN_SPOOL = 16 };

struct intake {
    struct spool *spool;
    size_t batch_bytes;
    pthread_mutex_t lock; /* guards the rest, and is never held while waiting */
    struct draft draft;
    struct chunks chunks[MAX_PATHS];
    struct intervals intervals[MAX_PATHS];
    struct health_rows health;
    struct alert_notes alerts;
    uint64_t offered;
};

struct intake *intake_create(const struct run *run, const struct store_options *options, struct spool *spool)
{
    struct intake *intake = must_calloc(1, sizeof *intake);
    intake->spool = spool;
    intake->batch_bytes = run->from_capture
                              ? CAPTURE_BATCH_BYTES
                              : min_ns(LIVE_BATCH_BYTES, options->settings->spool_size / BATCHES_IN_SPOOL);
    pthread_mutex_init(&intake->lock, NULL);
    draft_init(&intake->draft, run, options->streams, options->paths);
    return intake;
}

void intake_free(struct intake *intake)
{
    if (!intake)
        return;
    for (size_t i = 0; i < MAX_PATHS; i++)
        chunks_free(&intake->chunks[i]);
    draft_free(&intake->draft);
    free(intake);
}

static void seal_draft(struct intake *intake, bool last)
{
    alert_notes_write(&intake->alerts, &intake->draft, spool_confirmed(intake->spool, intake->draft.run.id));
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
    struct intake *intake = enter(context);
    intake->offered += chunks_add(&intake->chunks[batch->path_index], &intake->draft, batch);
    if (intake->draft.run.from_capture)
        intervals_see_journeys(&intake->intervals[batch->path_index], batch);
    leave(intake);
}

static void take_interval(void *context, const struct interval *interval)
{
    struct intake *intake = enter(context);
    chunks_close(&intake->chunks[interval->path_index], &intake->draft, interval->second);
    intervals_add(&intake->intervals[interval->path_index], &intake->draft, interval);
    leave(intake);
}

static void take_incident(void *context, const struct incident *incident)
{
    struct intake *intake = enter(context);
    health_rows_add_incident(&intake->draft, incident);
    leave(intake);
}

static void take_health(void *context, const struct health *health, int64_t settled_ns)
{
    struct intake *intake = enter(context);
    health_rows_add(&intake->health, &intake->draft, health);
    /* A second that has begun may still be given whole. */
    int64_t limit_ns = min_ns(settled_ns, health->time_ns);
    intake->draft.settled_ns = limit_ns > 0 ? limit_ns - limit_ns % NS_PER_S : TIME_NONE;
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

uint64_t intake_seal(struct intake *intake, enum seal seal)
{
    enter(intake);
    for (size_t i = 0; seal != SEAL_FINISHED && i < MAX_PATHS; i++)
        chunks_close(&intake->chunks[i], &intake->draft, INT64_MAX);
    bool has_news = !draft_is_empty(&intake->draft) || alert_notes_have_news(&intake->alerts, &intake->draft);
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
