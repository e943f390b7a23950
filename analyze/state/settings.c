#include "analyze/state/settings.h"

int state_settings_read(const struct node *root, struct state_settings *settings, struct error *err)
{
    struct written {
        struct state_settings state;
        const char *file;
    } written = {{.size = 1000000000}};
    static const struct setting table[] = {
        {"providers", SETTING_TEXTS, offsetof(struct written, state.providers), true, 1, MAX_PROVIDERS},
        {"size", SETTING_SIZE, offsetof(struct written, state.size), false, 100000, 1000000000000},
        {"zmq", SETTING_TEXT, offsetof(struct written, state.zmq)},
        {"curve_secret_key", SETTING_TEXT, offsetof(struct written, file)},
        {"curve_clients", SETTING_TEXT, offsetof(struct written, file)},
        {NULL},
    };
    const struct node *map = node_get(root, "state");
    if (map && settings_read(map, table, &written, err))
        return -1;
    *settings = written.state;
    settings->curve_secret_key = node_get(map, "curve_secret_key");
    settings->curve_clients = node_get(map, "curve_clients");
    return 0;
}
