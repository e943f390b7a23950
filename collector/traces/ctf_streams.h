/* The streams of some CTF traces, each read on its own through libbabeltrace2. */
#pragma once

#include <babeltrace2/babeltrace.h>

#include "base/array.h"
#include "base/error.h"

struct ctf_stream {
    const bt_port_output *port;
    bt_self_component_port_input *input;
    bt_message_iterator *iterator;
    bt_message_array_const batch;
    uint64_t batch_length, taken;
};

struct ctf_streams {
    bt_graph *graph;
    size_t trace_count;
    ARRAY_OF(struct ctf_stream) all;
    struct ctf_stream *hungry; /* the one that the graph's next turn reads */
    int64_t begin_ns, end_ns;  /* of all packets; equal when the traces do not say */
};

/* Into a zeroed struct, which must not move, and must be closed even after a failure. */
int ctf_streams_open(struct ctf_streams *streams, const char *const *paths, size_t count, struct error *err);
void ctf_streams_close(struct ctf_streams *streams);
/* 1 with the next message, which stays the stream's; 0 at its end, or -1. */
int ctf_streams_peek(struct ctf_streams *streams, struct ctf_stream *stream, const bt_message **message,
                     struct error *err);
/* 1 with a message that the caller releases, 0 at the stream's end, or -1. */
int ctf_streams_take(struct ctf_streams *streams, struct ctf_stream *stream, const bt_message **message,
                     struct error *err);
