#include "correlate/feeds/staleness.h"

void staleness_init(struct staleness *staleness, const struct stream_settings *stream)
{
    *staleness = (struct staleness){.after_ns = stream->stale_after_ns ? stream->stale_after_ns : TIME_LIMIT};
    staleness_restart(staleness);
}

void staleness_restart(struct staleness *staleness)
{
    staleness->last_ns = staleness->silent_until_ns = TIME_NONE;
}

static void end_silence(struct staleness *staleness, struct feed *feed, int64_t begin_ns, int64_t end_ns)
{
    feed->counters.stale_periods += !staleness->stale;
    feed_report(feed, (struct incident){INCIDENT_STALE, 0, EVERY_LINE, begin_ns, end_ns, TIME_NONE, 0, 1});
    staleness->stale = false;
    staleness->silent_until_ns = TIME_NONE;
}

/* A silence counts once a second packet agrees that the time is real. */
void staleness_hear(struct staleness *staleness, struct feed *feed, int64_t progress_ns, int64_t time_ns)
{
    const int64_t last_ns = staleness->last_ns;
    if (staleness->silent_until_ns != TIME_NONE && time_ns >= staleness->silent_until_ns - feed->context->lateness_ns)
        end_silence(staleness, feed, staleness->silent_from_ns, staleness->silent_until_ns);
    staleness->silent_until_ns = TIME_NONE;
    if (staleness->stale) {
        end_silence(staleness, feed, max_ns(last_ns, feed->context->first_ns), max_ns(time_ns, progress_ns));
    } else if (last_ns != TIME_NONE && time_ns - last_ns > staleness->after_ns &&
               last_ns + staleness->after_ns >= progress_ns) {
        staleness->silent_from_ns = last_ns;
        staleness->silent_until_ns = time_ns;
    }
    staleness->last_ns = time_ns;
}

/* A heartbeat moves no event time, so in a capture of taps alone only the packets' spacing shows that time passes. */
int64_t staleness_tap_time(struct staleness *staleness, const struct arrival *arrival, int64_t latest_ns)
{
    int64_t gap_ns = arrival->time_ns - staleness->last_packet_ns;
    staleness->last_packet_ns = arrival->time_ns;
    bool follows_closely = staleness->last_ns != TIME_NONE && gap_ns >= 0 && gap_ns <= staleness->after_ns;
    if (arrival->messages || !follows_closely)
        return latest_ns;
    return max_ns(latest_ns, min_ns(staleness->last_ns + gap_ns, TIME_LIMIT - 1));
}

void staleness_sweep(struct staleness *staleness, struct feed *feed, int64_t progress_ns)
{
    if (progress_ns == TIME_NONE || staleness->stale ||
        progress_ns - max_ns(staleness->last_ns, feed->context->first_ns) <= staleness->after_ns)
        return;
    staleness->stale = true;
    feed->counters.stale_periods++;
}

void staleness_finish(struct staleness *staleness, struct feed *feed, int64_t progress_ns)
{
    if (!staleness->stale || progress_ns == TIME_NONE)
        return;
    end_silence(staleness, feed, max_ns(staleness->last_ns, feed->context->first_ns), progress_ns);
    staleness->stale = true;
}
