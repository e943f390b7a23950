/* The first pass: who talks in a capture, in which protocol, and by which clock. */
#pragma once

#include <netinet/in.h>

#include "analyze/discover/recognise.h"
#include "base/clock.h"
#include "collector/net/stamps.h"

enum { MAX_SERVICES = 4096, SERVICE_PRINTS = 512, STAMP_KINDS = SWITCH_STAMP_ERSPAN + 1 };

/* TAI runs this far ahead of UTC. */
#define TAI_AHEAD_NS (37 * NS_PER_S)

struct endpoint {
    uint8_t address[16], address_bytes, ip_protocol;
    uint16_t port;
};

/* A UDP destination, or a TCP server with all its clients. */
struct service {
    struct endpoint endpoint;
    uint64_t packets;
    /* The rest is judged from its first packets with a payload. */
    uint32_t judged, telling, encrypted, stamps[STAMP_KINDS]; /* telling: with a message of a known type */
    struct protocol_votes {
        uint32_t score, packets;
        uint32_t timed, ahead; /* packets that tell their send time, and those of them stamped 37 s after it */
    } votes[CANDIDATE_COUNT];
    uint32_t stamps_ahead; /* switch stamps 37 s after the capture's own time, or declared as TAI */
    size_t print_count;
    uint64_t prints[SERVICE_PRINTS]; /* hashes of numbered messages, by which lines are paired */
};

struct survey {
    uint64_t packets, unreadable, snapped, unlisted; /* unlisted: past MAX_SERVICES */
    struct service any;                              /* only its stamps: those of the first IP packets */
    size_t service_count;
    struct service *services[MAX_SERVICES]; /* in order of port */
};

int survey_take(struct survey *survey, const char *const *paths, size_t path_count, struct error *err);
void survey_free(struct survey *survey);

/* The index in `candidates`, or -1. */
int service_protocol(const struct service *service);
/* The stamp that most of its packets carry. */
enum switch_stamp service_stamp(const struct service *service);
bool services_carry_same_feed(const struct service *one, const struct service *other);
/* With room for the time on the way, which in a backlog can pass a second. */
bool is_near_tai_lead(int64_t difference_ns);
