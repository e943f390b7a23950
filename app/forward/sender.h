/* Builds and sends the tap datagrams of one run: one forwarded point, from one process or from the wire. */
#pragma once

#include "app/forward/settings.h"
#include "base/origin.h"
#include "correlate/results/results.h"

struct forward_sender {
    const struct forward_settings *settings;
    int socket;
    uint64_t run, sequence;
    struct origin origin;                      /* as its next datagram will declare it */
    int64_t sent_ns;                           /* on the steady clock */
    uint64_t dropped;                          /* events that it may have lacked, as a thread's drops */
    int64_t dropped_from_ns, dropped_until_ns; /* of the latest of those, until a datagram has told them; else 0 */
    struct buffer datagram, mark;
};

/* Returns 0, or the errno of a datagram that this filled and that could not be sent. */
int forward_sender_add(struct forward_sender *sender, const struct side_event *event);
/* Sends what has been added, or else a heartbeat. Returns 0 or an errno. */
int forward_sender_send(struct forward_sender *sender, uint8_t sender_flags);
void forward_sender_free(struct forward_sender *sender);
