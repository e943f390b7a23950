/* What the results stage keeps of each stream: its silences, its incidents, and the figures that span its agents. */
#pragma once

#include "base/slot_table.h"
#include "correlate/feeds/staleness.h"
#include "correlate/results/health_draft.h"

/* The incidents of one kind, on one line of one channel, in the second in hand. */
struct incident_quota {
    uint32_t listed;
    struct incident summary; /* of the rest. While it stands for none, it is the first */
};

struct stream_totals {
    struct histogram *latencies[STREAM_LATENCIES]; /* NULL until there is a value */
    struct latency_summary summaries[STREAM_LATENCIES];
    struct burst_peak peaks[BURST_WINDOWS];
    uint64_t unlisted_incidents;
    int64_t listed_second;
    uint32_t listed; /* in that second */
};

typedef void incident_visitor(void *context, const struct incident *incident);

struct stream_figures {
    struct staleness staleness;
    struct stream_totals *streams;
    int64_t second;
    struct slot_table quota_slots; /* made with the second's first incident */
    ARRAY_OF(struct incident_quota) quotas;
};

void stream_figures_init(struct stream_figures *figures, const struct stream_list *streams, int64_t lateness_ns);
void stream_figures_free(struct stream_figures *figures);
/*
 * Shows the incidents in an order that does not depend on who found them, or sums them up where there are too many.
 * Summaries are shown once `second` has changed, as it does for good with INT64_MAX.
 */
void stream_figures_list(struct stream_figures *figures, struct incident *incidents, size_t count, int64_t second,
                         incident_visitor *show, void *context);
/* Completes the streams, channels and senders. */
void stream_figures_read(struct stream_figures *figures, struct health_draft *draft);
/* Takes sections of its own. Loads into new ones. */
void stream_figures_carry(struct stream_figures *figures, const struct stream_list *streams, struct snapshot *snapshot);
