/* libmicrohttpd, with a thread for each connection, so that a handler may wait without holding anyone else up. */
#pragma once

#include "web/server.h"

int daemon_start(struct web *web, struct error *err);
/* Waits for the handlers that are running. Harmless if it never started. */
void daemon_stop(struct web *web);
