/* The first pass: who talks in a capture, in which protocol, and by which clock. */
#pragma once

#include "analyze/discover/recognise.h"
#include "base/clock.h"
#include "base/endpoint.h"
#include "collector/net/stamps.h"

/* Room for a full stream of channels on four lines, and as much again. */
enum { MAX_SERVICES = 32768, STAMP_KINDS = SWITCH_STAMP_ERSPAN + 1 };

/* TAI runs this far ahead of UTC. */
#define TAI_AHEAD_NS (37 * NS_PER_S)

/* A UDP destination, or a TCP server with all its clients. */
struct service {
    struct ip_endpoint endpoint;
    bool is_tcp;
    uint64_t packets;

    /* From its first packets with a payload. */
    uint32_t judged, telling, encrypted, stamps[STAMP_KINDS]; /* telling: with a message of a known type */
    struct protocol_votes {
        uint32_t score, packets;
        uint32_t timed, ahead; /* packets that tell their send time, and those of them stamped 37 s after it */
    } votes[CANDIDATE_COUNT];
    uint32_t stamps_ahead; /* switch stamps 37 s after the capture's own time, or declared as TAI */
    size_t leader;         /* the candidate with the best score */
    bool is_judged;

    struct samples samples; /* from all its packets, as the leader reads them */

    /* The verdicts. */
    const struct candidate *candidate; /* NULL if the protocol is unknown */
    enum switch_stamp stamp;           /* the one that most of its packets carry */
    const char *tai_evidence;          /* why its clock is taken to be 37 s ahead; NULL if it is not */
    bool tells_clock;                  /* it has evidence of its own, for or against */
};

struct survey {
    uint64_t packets, unreadable, snapped, unlisted; /* unlisted: past MAX_SERVICES */
    struct service any;                              /* only its stamps: those of the first IP packets */
    ARRAY_OF(struct service) services;               /* in order of port */
};

/* `survey` must be zeroed. */
int survey_take(struct survey *survey, const char *const *paths, size_t path_count, struct error *err);
void survey_free(struct survey *survey);

/* With room for the time on the way, which in a backlog can pass a second. */
bool is_near_tai_lead(int64_t difference_ns);
