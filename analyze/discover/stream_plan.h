/* The streams to propose for what a survey found. */
#pragma once

#include "analyze/discover/survey.h"
#include "base/buffer.h"
#include "base/limits.h"
#include "base/settings.h"

enum { MAX_PLANNED_SERVICES = 64 };

struct planned_stream {
    char name[NAME_BYTES];
    const struct candidate *candidate;
    bool has_lines; /* then each service is a line */
    size_t service_count;
    const struct service *services[MAX_PLANNED_SERVICES];
    enum switch_stamp stamp;
    const char *tai_evidence; /* why its clock is taken to be 37 s ahead; NULL if it is not */
};

struct stream_plan {
    const struct survey *survey;
    size_t count;
    struct planned_stream streams[MAX_STREAMS];
    bool is_planned[MAX_SERVICES];
};

/* `plan` must be zeroed. */
void stream_plan_make(struct stream_plan *plan, const struct survey *survey);
/* The config's `streams`, and comments on the traffic that is left out. */
void stream_plan_write(const struct stream_plan *plan, struct buffer *out);
