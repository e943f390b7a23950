/* Finds a journey's messages among packets, by decoding them as the engine did. */
#pragma once

#include "evidence/evidence.h"

/* A message of the journey, or a copy of one. */
struct sighting {
    size_t step;
    size_t first_packet, last_packet;
    uint64_t flow;
    uint64_t content; /* a hash, equal for copies */
    int64_t packet_ns;
    int64_t original_ns; /* of the packet that the decoder took it for a copy of, or TIME_NONE */
    bool over_tcp;
    bool counted; /* it has the time that the journey shows */
};

struct located {
    uint32_t steps; /* a bit for each that was found */
    struct sighting *sightings;
    size_t count;
    cJSON *messages[MAX_STEPS]; /* {type, fields} */
};

/* Fails only if the streams can no longer be set up, as when a schema file has gone. */
int locate(struct located *located, const struct evidence_options *options, const struct evidence_query *query,
           const struct packet *packets, size_t count, struct error *err);
void located_free(struct located *located);

static inline uint32_t steps_seen(const struct evidence_query *query)
{
    uint32_t steps = 0;
    for (size_t step = 0; step < query->path->step_count; step++)
        steps |= (uint32_t)(query->times_ns[step] != TIME_NONE) << step;
    return steps;
}

/* As the decoder gave it. */
static inline int64_t uncorrected_time_ns(const struct evidence_query *query, size_t step)
{
    return query->times_ns[step] - query->corrections_ns[step];
}
