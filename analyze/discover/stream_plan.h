/* The streams to propose for what a survey found: as few as the protocols, the clocks and a stream's size allow. */
#pragma once

#include "analyze/discover/channels.h"
#include "base/settings.h"

enum { MAX_FILTERED_SERVICES = 64 }; /* libpcap is slow to compile a longer filter */

struct planned_stream {
    char name[NAME_BYTES];
    const struct candidate *candidate;
    bool has_channels; /* otherwise each has one line, and a filter picks them all */
    found_channel_list channels;
    size_t line_count;
    enum switch_stamp stamps[MAX_LINES];
    const char *tai_evidence; /* why its clock is taken to be 37 s ahead; NULL if it is not */
};

struct stream_plan {
    const struct survey *survey;
    ARRAY_OF(struct planned_stream) streams;
    bool *is_planned; /* by service */
};

void stream_plan_make(struct stream_plan *plan, const struct survey *survey);
void stream_plan_free(struct stream_plan *plan);
size_t stream_plan_count(const struct stream_plan *plan, enum traffic_role role);
