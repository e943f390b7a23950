/* The config's `forward`: which events go on to another appliance. */
#pragma once

#include "collector/decode/step_matcher.h"
#include "collector/live/settings.h"

struct forward_settings {
    const char *name; /* of the point that the other appliance sees */
    const char *to;
    union socket_address address;
    struct step_match match; /* `becomes` is the mark's link, and `dimensions` are its fields */
};

struct forward_list {
    size_t count;
    struct forward_settings items[MAX_STEPS];
};

/* `root` is the whole config. */
int forward_list_read(const struct node *root, struct forward_list *list, struct error *err);
