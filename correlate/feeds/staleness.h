/* Notices when a stream has been silent for longer than its `stale_after`, and reports each such silence. */
#pragma once

#include "collector/decode/event_batch.h"
#include "correlate/feeds/feed.h"

struct staleness {
    int64_t last_ns, after_ns;
    int64_t last_packet_ns;                  /* a tap's */
    int64_t silent_from_ns, silent_until_ns; /* a silence that event time has yet to confirm, or TIME_NONE */
    bool stale;
};

void staleness_init(struct staleness *staleness, const struct stream_settings *stream);
/* After event time has started afresh. */
void staleness_restart(struct staleness *staleness);
void staleness_hear(struct staleness *staleness, struct feed *feed, int64_t progress_ns, int64_t time_ns);
/* When a tap's datagram counts as heard. `latest_ns` is the freshest event time known. */
int64_t staleness_tap_time(struct staleness *staleness, const struct arrival *arrival, int64_t latest_ns);
void staleness_sweep(struct staleness *staleness, struct feed *feed, int64_t progress_ns);
/* Reports a silence that still lasts. */
void staleness_finish(struct staleness *staleness, struct feed *feed, int64_t progress_ns);

/* A packet sooner than this after `last_ns` needs only to replace it. 0 while a silence is being judged. */
static inline int64_t staleness_plain_gap_ns(const struct staleness *staleness)
{
    return staleness->stale || staleness->silent_until_ns != TIME_NONE ? 0 : staleness->after_ns;
}
