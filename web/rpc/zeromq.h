/* JSON-RPC on a ZeroMQ ROUTER socket. */
#pragma once

#include "analyze/state/histories.h"

struct zeromq_settings {
    const char *endpoint;
    const char *secret_key_path; /* NULL: no CURVE, and then only loopback or IPC */
    const char *clients_path;    /* NULL: any client that has the server's public key */
};

struct zeromq_server;

/* Its threads inherit the caller's cores and signal mask. */
struct zeromq_server *zeromq_start(const struct zeromq_settings *settings, struct histories *histories,
                                   struct error *err);
/* With the port that was really bound. */
const char *zeromq_endpoint(const struct zeromq_server *server);
/* Takes NULL. */
void zeromq_stop(struct zeromq_server *server);
