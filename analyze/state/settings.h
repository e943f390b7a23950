/* The config's `state`. */
#pragma once

#include "base/settings.h"

enum { MAX_PROVIDERS = 8 };

/* File names are given as nodes: see node_file_path. */
struct state_settings {
    const struct node *providers; /* NULL: no state is kept */
    int64_t size;
    const char *zmq;
    const struct node *curve_secret_key, *curve_clients;
};

/* `root` is the whole config. */
int state_settings_read(const struct node *root, struct state_settings *settings, struct error *err);
