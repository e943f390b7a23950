#include "correlate/feeds/staleness.h"

#include "base/clock.h"
#include "collector/decode/stream_map.h"

void staleness_init(struct staleness *staleness, const struct stream_list *streams, int64_t lateness_ns)
{
    *staleness = (struct staleness){lateness_ns, .count = streams->count,
                                    .streams = must_calloc(streams->count, sizeof *staleness->streams)};
    for (size_t i = 0; i < streams->count; i++) {
        staleness->streams[i].after_ns = streams->items[i].stale_after_ns ?: TIME_LIMIT;
        staleness->streams[i].reach_ns = heard_reach_ns(&streams->items[i]);
    }
    staleness_restart(staleness);
}

void staleness_free(struct staleness *staleness)
{
    free(staleness->streams);
}

void staleness_restart(struct staleness *staleness)
{
    staleness->first_ns = staleness->swept_ns = TIME_NONE;
    for (struct stream_silence *stream = staleness->streams; stream < staleness->streams + staleness->count; stream++)
        stream->last_ns = stream->watched_ns = stream->silent_until_ns = TIME_NONE;
}

static int64_t silent_since_ns(const struct staleness *staleness, const struct stream_silence *stream)
{
    return max_ns(stream->last_ns, max_ns(stream->watched_ns, staleness->first_ns));
}

static void end_silence(struct staleness *staleness, size_t index, int64_t begin_ns, int64_t end_ns,
                        struct findings *findings)
{
    struct stream_silence *stream = &staleness->streams[index];
    stream->periods += !stream->stale;
    if (begin_ns != TIME_NONE)
        *ARRAY_PUSH(findings->incidents) =
            (struct incident){INCIDENT_STALE, index, EVERY_LINE, begin_ns, end_ns, TIME_NONE, 0, 1};
    stream->stale = false;
    stream->silent_until_ns = TIME_NONE;
}

/* A silence counts once a second packet agrees that the time is real. */
static void hear(struct staleness *staleness, size_t index, int64_t progress_ns, int64_t time_ns,
                 struct findings *findings)
{
    struct stream_silence *stream = &staleness->streams[index];
    const int64_t last_ns = stream->last_ns;
    if (stream->silent_until_ns != TIME_NONE && time_ns >= stream->silent_until_ns - staleness->lateness_ns)
        end_silence(staleness, index, stream->silent_from_ns, stream->silent_until_ns, findings);
    stream->silent_until_ns = TIME_NONE;
    if (stream->stale) {
        end_silence(staleness, index, silent_since_ns(staleness, stream), max_ns(time_ns, progress_ns), findings);
    } else if (last_ns != TIME_NONE && time_ns - last_ns > stream->after_ns &&
               last_ns + stream->after_ns >= staleness->swept_ns) {
        stream->silent_from_ns = last_ns;
        stream->silent_until_ns = time_ns;
    }
    stream->last_ns = time_ns;
}

void staleness_hear(struct staleness *staleness, const struct heard_span *span, struct findings *findings)
{
    struct stream_silence *stream = &staleness->streams[span->stream];
    /* A span may have been cut by the end of a round. One that goes on from the last does not go back before it. */
    const int64_t first_ns = span->first_ns >= stream->last_ns || stream->last_ns - span->first_ns > stream->reach_ns
                                 ? span->first_ns
                                 : stream->last_ns;
    hear(staleness, span->stream, span->progress_ns, first_ns, findings);
    if (span->repeated)
        hear(staleness, span->stream, span->progress_ns, first_ns, findings);
    stream->last_ns = max_ns(first_ns, span->last_ns);
}

void staleness_sweep(struct staleness *staleness, int64_t progress_ns)
{
    staleness->swept_ns = progress_ns;
    if (progress_ns == TIME_NONE)
        return;
    staleness->first_ns = staleness->first_ns == TIME_NONE ? progress_ns : staleness->first_ns;
    for (struct stream_silence *stream = staleness->streams; stream < staleness->streams + staleness->count; stream++) {
        if (!stream->stale && progress_ns - silent_since_ns(staleness, stream) > stream->after_ns) {
            stream->stale = true;
            stream->periods++;
        }
    }
}

void staleness_finish(struct staleness *staleness, int64_t progress_ns, struct findings *findings)
{
    for (size_t i = 0; i < staleness->count && progress_ns != TIME_NONE; i++) {
        if (!staleness->streams[i].stale)
            continue;
        end_silence(staleness, i, silent_since_ns(staleness, &staleness->streams[i]), progress_ns, findings);
        staleness->streams[i].stale = true;
    }
}

static void carry_silence(const struct staleness *staleness, struct stream_silence *stream, struct snapshot *snapshot)
{
    snapshot_time_or(snapshot, &stream->last_ns, TIME_NONE);
    snapshot_time_or(snapshot, &stream->watched_ns, TIME_NONE);
    snapshot_time(snapshot, &stream->silent_from_ns);
    snapshot_time_or(snapshot, &stream->silent_until_ns, TIME_NONE);
    snapshot_total(snapshot, &stream->periods);
    SNAPSHOT(snapshot, stream->stale);
    /* Under a longer `stale_after`, the silence so far may be none. */
    if (snapshot_number(snapshot, stream->after_ns) < stream->after_ns) {
        stream->stale &= max_ns(staleness->swept_ns, 0) - stream->after_ns > silent_since_ns(staleness, stream);
        stream->silent_until_ns = TIME_NONE;
    }
}

void staleness_carry(struct staleness *staleness, const struct stream_list *streams, struct snapshot *snapshot)
{
    struct snapshot_section all, one;
    if (!snapshot_holds(snapshot, RESUME_NEXT_FILE) || !snapshot_begin(snapshot, &all, "silences"))
        return;
    if (snapshot_begin(snapshot, &one, "time")) {
        snapshot_time_or(snapshot, &staleness->first_ns, TIME_NONE);
        snapshot_time_or(snapshot, &staleness->swept_ns, TIME_NONE);
        snapshot_end(snapshot, &one);
    }
    for (size_t i = 0; i < staleness->count; i++) {
        if (!stream_section_begin(snapshot, &one, &streams->items[i])) {
            staleness->streams[i].watched_ns = staleness->swept_ns;
            continue;
        }
        carry_silence(staleness, &staleness->streams[i], snapshot);
        snapshot_end(snapshot, &one);
    }
    snapshot_end(snapshot, &all);
}
