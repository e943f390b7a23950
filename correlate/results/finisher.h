/* The last stage: gives finished journeys their reasons and corrections, sums them up, and calls the sinks. */
#pragma once

#include "correlate/feeds/findings.h"
#include "correlate/results/results.h"
#include "correlate/stitch/finished.h"

struct finisher;

/* `likes` has an empty batch for each path. The sinks are copied. */
struct finisher *finisher_create(const struct journey_batch *const *likes, size_t path_count,
                                 const struct stream_list *streams, struct origin_table *origins,
                                 const struct results_sink *sinks, size_t sink_count);
void finisher_free(struct finisher *finisher);

void finisher_give_side_events(struct finisher *finisher, struct event_batch *batch, const struct findings *findings);
void finisher_take_findings(struct finisher *finisher, const struct findings *findings);
/*
 * Takes the path's batches, and leaves empty ones in their place. No more of its journeys start before `settled_ns`.
 * A journey that lacks a reason waits for one for a while of `progress_ns`; INT64_MAX ends all waiting.
 */
void finisher_take(struct finisher *finisher, size_t path, struct finished *finished, int64_t settled_ns,
                   int64_t progress_ns);
/* Completes the paths and the clocks of a health that the earlier stages have filled in, and gives it to the sinks. */
void finisher_give_health(struct finisher *finisher, struct health *health);
