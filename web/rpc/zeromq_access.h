/* Who may reach the ZeroMQ socket. */
#pragma once

#include "web/rpc/zeromq.h"

/* Where libzmq asks whether to admit a client. */
#define ZAP_ENDPOINT "inproc://zeromq.zap.01"

struct curve_keys {
    ARRAY_OF(struct curve_key { uint8_t bytes[32]; }) all;
};

/* Before binding: turns CURVE on and reads the clients' keys, or checks that the endpoint needs neither. */
int zeromq_secure(void *socket, const struct zeromq_settings *settings, struct curve_keys *clients, struct error *err);
/* Answers the question that is waiting on a REP socket bound to ZAP_ENDPOINT. */
void zeromq_admit(void *socket, const struct curve_keys *clients);
