/* Sorts the destinations of feeds into channels, by what they carry. */
#pragma once

#include "analyze/discover/survey.h"
#include "base/limits.h"

struct found_channel {
    size_t line_count;
    const struct service *lines[MAX_LINES]; /* in the survey's order */
};

typedef ARRAY_OF(struct found_channel) found_channel_list;

/* Whether it is a feed on UDP that `channels` can name, which port 0 is not. */
bool service_is_line(const struct service *service);
/* Each such service becomes a line of exactly one channel. */
void channels_find(const struct survey *survey, found_channel_list *channels);
