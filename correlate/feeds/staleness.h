/* Notices when a stream has been silent for longer than its `stale_after`, and reports each such silence. */
#pragma once

#include "collector/decode/receiver.h"
#include "correlate/feeds/findings.h"

struct stream_silence {
    int64_t last_ns, after_ns, reach_ns;
    int64_t watched_ns;                      /* when a new config added it, or TIME_NONE */
    int64_t silent_from_ns, silent_until_ns; /* a silence that event time has yet to confirm, or TIME_NONE */
    uint64_t periods;
    bool stale;
};

struct staleness {
    int64_t lateness_ns;
    int64_t first_ns, swept_ns; /* of event time, or TIME_NONE */
    size_t count;
    struct stream_silence *streams;
};

void staleness_init(struct staleness *staleness, const struct stream_list *streams, int64_t lateness_ns);
void staleness_free(struct staleness *staleness);
void staleness_hear(struct staleness *staleness, const struct heard_span *span, struct findings *findings);
void staleness_sweep(struct staleness *staleness, int64_t progress_ns);
/* At the end of input, or of a clock: reports the silences that still last. */
void staleness_finish(struct staleness *staleness, int64_t progress_ns, struct findings *findings);
/* After event time has started afresh. */
void staleness_restart(struct staleness *staleness);
/* Takes a section of its own. Loads into a new one. */
void staleness_carry(struct staleness *staleness, const struct stream_list *streams, struct snapshot *snapshot);
