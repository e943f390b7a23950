/* The enters and leaves in tap datagrams, as call events. */
#pragma once

#include "collector/traces/calls.h"

struct tap_calls;

/* Sees each mark, after the calls that came before it. */
struct mark_watcher {
    void (*mark)(void *context, const struct traced_thread *thread, int64_t time_ns);
    void *context;
};

/* The request's `path` is not used. Both outlive the reader. */
struct tap_calls *tap_calls_create(const struct trace_request *request, struct trace_facts *facts,
                                   struct mark_watcher marks, struct error *err);
/* Anything that is no tap datagram is passed over. */
void tap_calls_take(struct tap_calls *reader, const uint8_t *datagram, size_t length);
void tap_calls_free(struct tap_calls *reader);
