/* Why was it slow? What sets each path's slowest journeys apart. sql/ has the same analysis over stored journeys. */
#pragma once

#include "correlate/results/results.h"

struct tail_analysis;

/* `paths` must outlive it. Its memory is bounded, however many journeys come. */
struct tail_analysis *tail_analysis_create(const struct path_list *paths);
void tail_analysis_free(struct tail_analysis *analysis);
struct results_sink tail_analysis_sink(struct tail_analysis *analysis);

/* After the end of input, when the engine may be gone. The shape is in docs/why-slow.md. */
cJSON *tail_analysis_json(struct tail_analysis *analysis, size_t path_index);
/* Appends that JSON as a few indented lines for a terminal; nothing if no journey reached the last step. */
void tail_describe(const cJSON *report, struct buffer *out);
