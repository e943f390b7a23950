/*
 * Keeps room for new clients. At the limit, the connection that has waited longest on its client (idle, or slow to send
 * or to read) is closed, so clients that dawdle cannot lock the others out. Thread-safe.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct connections;
struct connection;

struct connections *connections_create(size_t limit);
void connections_free(struct connections *connections);

/* `socket` must stay open until connections_remove. */
struct connection *connections_add(struct connections *connections, int socket);
void connections_remove(struct connections *connections, struct connection *connection);

/* Between these calls the server is the one working, and the connection is safe. False if too many are. */
bool connections_begin_work(struct connections *connections, struct connection *connection);
void connections_end_work(struct connections *connections, struct connection *connection);
