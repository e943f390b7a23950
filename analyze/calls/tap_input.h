/* Packets to call events. A decoder finds the tap datagrams among them, and drops their copies. */
#pragma once

#include "collector/packet.h"
#include "collector/traces/tap_calls.h"

struct tap_input;

/* The request's `path` is not used. Both outlive the input. A missing datagram is waited for, for `lateness_ns`. */
struct tap_input *tap_input_create(const struct trace_request *request, struct trace_facts *facts,
                                   struct tap_call_options options, int64_t lateness_ns, struct error *err);
/* Anything that is no tap datagram is passed over. */
void tap_input_take(struct tap_input *input, const struct packet *packets, size_t count);
/* For a sink: the number, from 0, of the packet whose events it is being given. That need not be the latest. */
uint64_t tap_input_packet(const struct tap_input *input);
/* Gives the events that still wait. Takes NULL. */
void tap_input_free(struct tap_input *input);

/* For a capture file. */
trace_reader tap_read_calls;
