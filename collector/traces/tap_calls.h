/* The enters and leaves in tap datagrams, as call events. */
#pragma once

#include "collector/traces/calls.h"

struct tap_calls;

/* All may be NULL. */
struct tap_call_options {
    void (*mark)(void *context, const struct traced_thread *thread, int64_t time_ns);
    void *context;
    const char *build; /* only senders with this label */
};

/* The request's `path` is not used. Both outlive the reader. */
struct tap_calls *tap_calls_create(const struct trace_request *request, struct trace_facts *facts,
                                   struct tap_call_options options, struct error *err);
/* For a UDP payload that is no copy, in its run's order. Anything that is no tap datagram is passed over. */
void tap_calls_take(struct tap_calls *reader, const uint8_t *datagram, size_t length);
void tap_calls_free(struct tap_calls *reader);
