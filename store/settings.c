#include "store/settings.h"

#include <pwd.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"

#define MEGABYTE INT64_C(1000000)
#define DAY_NS (86400 * NS_PER_S)

struct store_keys {
    const char *dsn, *data_dir;
    int64_t spool_size;
    const struct node *retention;
};

static void default_data_dir(char *out, size_t size)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (state && state[0] == '/') {
        snprintf(out, size, "%s/hopstitch", state);
    } else if (geteuid() == 0) {
        snprintf(out, size, "/var/lib/hopstitch");
    } else {
        const struct passwd *user = home && home[0] ? NULL : getpwuid(geteuid());
        snprintf(out, size, "%s/.local/state/hopstitch", user ? user->pw_dir : home ? home : ".");
    }
}

static int set_data_dir(struct store_settings *settings, const char *path, struct error *err)
{
    if (!path[0])
        return error_set(err, "the data directory's name is empty");
    if (snprintf(settings->data_dir, sizeof settings->data_dir, "%s", path) >= (int)sizeof settings->data_dir)
        return error_set(err, "the data directory's name is longer than %d bytes", PATH_MAX - 1);
    return 0;
}

static int read_retention(const struct node *map, struct retention_settings *retention, struct error *err)
{
#define AGE(field) SETTING_DURATION, offsetof(struct retention_settings, field), .min = NS_PER_S, .max = 36500 * DAY_NS
    static const struct setting table[] = {
        {"journeys", AGE(journeys_ns)},
        {"seconds", AGE(seconds_ns)},
        {"minutes", AGE(minutes_ns)},
        {"hours", AGE(hours_ns)},
        {"size", SETTING_SIZE, offsetof(struct retention_settings, size), .min = MEGABYTE,
         .max = 1000000000 * MEGABYTE},
        {0},
    };
    *retention = (struct retention_settings){7 * DAY_NS, 14 * DAY_NS, 90 * DAY_NS, 3650 * DAY_NS, 100000 * MEGABYTE};
    return settings_read(map, table, retention, err);
}

int store_settings_read(const struct node *root, struct store_settings *settings, struct error *err)
{
    static const struct setting table[] = {
        {"dsn", SETTING_TEXT, .offset = offsetof(struct store_keys, dsn)},
        {"data_dir", SETTING_TEXT, .offset = offsetof(struct store_keys, data_dir)},
        {"spool_size", SETTING_SIZE, offsetof(struct store_keys, spool_size), .min = MEGABYTE,
         .max = 1000000 * MEGABYTE},
        {"retention", SETTING_MAP, .offset = offsetof(struct store_keys, retention)},
        {0},
    };
    const struct node *map = root ? node_get(root, "store") : NULL;
    struct store_keys keys = {.spool_size = 1000 * MEGABYTE};
    if (settings_read(map, table, &keys, err) || read_retention(keys.retention, &settings->retention, err))
        return -1;
    settings->dsn = keys.dsn;
    settings->spool_size = keys.spool_size;
    default_data_dir(settings->data_dir, sizeof settings->data_dir);
    if (!keys.data_dir)
        return 0;
    char *path = node_file_path(node_get(map, "data_dir"));
    int result = set_data_dir(settings, path, err);
    free(path);
    return result;
}

int store_settings_override(struct store_settings *settings, const char *dsn, const char *data_dir, struct error *err)
{
    if (dsn || data_dir)
        settings->dsn = dsn;
    return data_dir ? set_data_dir(settings, data_dir, err) : 0;
}
