/* Tells a protocol by its bytes, by letting each codec try them. */
#pragma once

#include "analyze/discover/samples.h"
#include "collector/protocols/codec.h"

enum traffic_role { ROLE_TAP, ROLE_FEED, ROLE_ORDERS };

struct candidate {
    const char *protocol;
    enum traffic_role role;
    bool on_tcp, on_udp;
    const char *send_time; /* the field, or NULL */
};

enum { CANDIDATE_COUNT = 13 };
/* Of two that fit equally well, the earlier wins. */
extern const struct candidate candidates[CANDIDATE_COUNT];

enum { SCORE_FRAMED = 1 }; /* the least: only the lengths add up */

struct recognition {
    uint32_t score;  /* 0 if the packet is not of this protocol */
    int64_t sent_ns; /* by the sender's word, or TIME_NONE */
};

struct recogniser;

struct recogniser *recogniser_create(struct error *err);
void recogniser_free(struct recogniser *recogniser);
void recogniser_try(struct recogniser *recogniser, size_t candidate, const struct layers *layers, int64_t time_ns,
                    struct recognition *recognition);
/* Adds a datagram's numbered messages, if the candidate is a feed. */
void recogniser_sample(struct recogniser *recogniser, size_t candidate, const struct layers *layers,
                       struct samples *samples);
