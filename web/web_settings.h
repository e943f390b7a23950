/* The config's `web`. */
#pragma once

#include "base/address.h"
#include "base/settings.h"

struct web_settings {
    union socket_address listen;
    const struct node *hosts; /* further names that the Host header may give; NULL if none */
    const struct node *users_file, *tls_certificate, *tls_key; /* see node_file_path; NULL if absent */
    int64_t max_connections;
    int64_t query_timeout_ns;
    int64_t memory_bytes; /* for the last minutes' histograms */
};

/* `root` is the whole config. */
int web_settings_read(const struct node *root, struct web_settings *settings, struct error *err);
/* For --listen: `127.0.0.1:8642`, `[::1]:8642` or `localhost:8642`. Port 0 picks a free one. */
int web_settings_listen(struct web_settings *settings, const char *address, struct error *err);
