/* The config's `store`. */
#pragma once

#include <linux/limits.h>

#include "base/settings.h"

struct retention_settings {
    int64_t journeys_ns, seconds_ns, minutes_ns, hours_ns;
    int64_t size; /* of this appliance's partitions together, in bytes */
};

struct store_settings {
    const char *dsn;         /* NULL: the private server in the data directory */
    char data_dir[PATH_MAX]; /* always set, though it may not exist yet */
    int64_t spool_size;
    struct retention_settings retention;
};

/* `root` is the whole config, or NULL for the defaults. */
int store_settings_read(const struct node *root, struct store_settings *settings, struct error *err);
/* Applies --dsn and --data-dir, either of which may be NULL. --data-dir alone chooses the private server. */
int store_settings_override(struct store_settings *settings, const char *dsn, const char *data_dir, struct error *err);
