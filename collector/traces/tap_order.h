/*
 * Puts each run's tap datagrams in the order of their numbers, which calls need and marks do not. A datagram that
 * follows a hole waits for it, since the other line may still bring what is missing.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct tap_datagram {
    uint64_t run, sequence;
    int64_t time_ns; /* of its packet, or TIME_NONE */
    uint64_t packet; /* the caller's own */
    const uint8_t *data;
    size_t length;
};

typedef void tap_datagram_taker(void *context, const struct tap_datagram *datagram);

struct tap_order;

/* A hole is given up once a packet is `patience_ns` newer than the first to wait for it. */
struct tap_order *tap_order_create(int64_t patience_ns, tap_datagram_taker *take, void *context);
/* For one that is no copy. If its hole has been given up already, it is handed on out of order. */
void tap_order_add(struct tap_order *order, const struct tap_datagram *datagram);
/* Hands on all that still wait. */
void tap_order_free(struct tap_order *order);
