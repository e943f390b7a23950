/* How `hopstitch reload` reaches the appliance: a socket in the data directory, which only its owner can use. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"

struct reload_request {
    char config_path[PATH_MAX]; /* the file that the caller means, with no links in it; or empty for any */
};

struct reload_answer {
    bool is_applied;
    struct error text, warning; /* the second may be empty */
};

/* Starts as `{-1, -1}`. */
struct reload_socket {
    int folder, listener;
};

/* Only while the data directory is locked, since it replaces a socket that a crash has left. */
int reload_socket_open(struct reload_socket *server, const char *data_dir, struct error *err);
void reload_socket_close(struct reload_socket *server);
/* The connection of a caller who waits, or -1 at once if there is none. */
int reload_socket_accept(const struct reload_socket *server, struct reload_request *request);
/* Closes the connection. */
void reload_socket_answer(int connection, const struct reload_answer *answer);

/* For the caller. Waits for the answer. */
int reload_socket_ask(const char *data_dir, const struct reload_request *request, struct reload_answer *answer,
                      struct error *err);
