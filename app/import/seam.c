#include "app/import/seam.h"

#include "app/runtime/replay.h"

/* After longer than this, it is another day's capture, whatever its numbers say. */
#define LONGEST_QUIET_NS (3600 * NS_PER_S)

enum { TRIAL_PACKETS = 4096 };

struct trial {
    int64_t seam_ns; /* between the two captures */
    bool is_broken;
};

static void see_incident(void *context, const struct incident *incident)
{
    struct trial *trial = context;
    const bool is_loss = (incident->kind == INCIDENT_FEED_GAP && incident->line == EVERY_LINE) ||
                         incident->kind == INCIDENT_MIRROR_LOSS || incident->kind == INCIDENT_TAP_DATAGRAM_LOST;
    trial->is_broken |= incident->kind == INCIDENT_RESTART ||
                        (is_loss && incident->begin_ns <= trial->seam_ns && incident->end_ns >= trial->seam_ns);
}

/* A new connection has no numbers to go on from. */
static bool has_gone_on(const struct health *health)
{
    bool has_evidence = false;
    for (const struct stream_health *stream = health->streams;
         stream < health->streams + health->stream_settings->count; stream++) {
        if (stream->decoding.tcp_missing_bytes)
            return false;
        has_evidence |= (stream->feed.messages || stream->feed.heartbeats) && !stream->decoding.tcp_connections;
    }
    return has_evidence;
}

/* Tries the first packets on an engine of its own: a missing file would leave gaps in their sequence numbers. */
static bool sequences_go_on(const struct config *config, const struct reading *reading, const char *const *paths,
                            struct snapshot *snapshot, int64_t seam_ns)
{
    for (size_t i = 0; i < reading->count; i++)
        if (!reading->files[i].can_read_again)
            return false;
    struct reading beginning;
    reading_init(&beginning, paths, reading->count);
    beginning.most_packets = TRIAL_PACKETS;
    for (size_t i = 0; i < reading->count; i++) {
        beginning.files[i].first = reading->files[i].first;
        beginning.files[i].end = reading->files[i].end;
    }
    struct error ignored; /* the real reading will report it */
    struct trial trial = {seam_ns};
    const struct results_sink sink = {&trial, .incident = see_incident};
    const struct replay_options options = {
        paths, reading->count, &sink, 1, .cores = 1, .sieve = &beginning.sieve, .is_quiet = true};
    struct replay *replay = replay_open(config, &options, &ignored);
    snapshot_rewind(snapshot, RESUME_NEXT_FILE);
    const bool goes_on = replay && !replay_restore(replay, snapshot, &ignored) && !replay_run(replay, &ignored) &&
                         !trial.is_broken && has_gone_on(replay_totals(replay));
    replay_free(replay);
    reading_free(&beginning);
    return goes_on;
}

enum seam seam_judge(const struct config *config, const struct import_plan *plan, const struct reading *reading,
                     const char *const *paths, struct snapshot *snapshot)
{
    const int64_t gap_ns = plan->first_ns - plan->earlier.last_ns;
    int64_t timeout_ns = 0;
    for (size_t i = 0; i < config->paths.count; i++)
        timeout_ns = max_ns(timeout_ns, config->paths.items[i].timeout_ns);
    /* No file fits into a silence as short as the earlier one's own, unless those are long. */
    if (gap_ns <= min_ns(2 * plan->earlier.silence_ns, NS_PER_S) ||
        (gap_ns <= max_ns(LONGEST_QUIET_NS, timeout_ns) &&
         sequences_go_on(config, reading, paths, snapshot, plan->first_ns - gap_ns / 2)))
        return SEAM_UNBROKEN;
    return gap_ns <= timeout_ns ? SEAM_BLIND : SEAM_APART;
}
