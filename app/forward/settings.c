#include "app/forward/settings.h"

struct forward_keys {
    struct forward_settings forward;
    const struct node *streams;
};

#define AT(member) offsetof(struct forward_keys, member)
static const struct setting table[] = {
    {"name", SETTING_NAME, AT(forward.name), .required = true},
    {"to", SETTING_TEXT, AT(forward.to), .required = true},
    {"stream", SETTING_TEXTS, AT(streams), .required = true, .min = 1, .max = MAX_STREAMS},
    {"type", SETTING_TEXTS, AT(forward.match.type), .min = 1, .max = MAX_WANTED_TYPES},
    {"where", SETTING_MAP, AT(forward.match.where)},
    {"id", SETTING_TEXTS, AT(forward.match.id), .required = true, .min = 1, .max = MAX_ID_FIELDS},
    {"link", SETTING_TEXTS, AT(forward.match.becomes), .min = 1, .max = MAX_ID_FIELDS},
    {"fields", SETTING_TEXTS, AT(forward.match.dimensions), .min = 1, .max = MAX_DIMENSIONS},
    {NULL},
};

static int read_forward(const struct node *root, const struct node *node, struct forward_settings *forward,
                        struct error *err)
{
    struct forward_keys keys = {0};
    if (settings_read(node, table, &keys, err))
        return -1;
    *forward = keys.forward;
    forward->match.node = node;
    if (step_match_read_streams(&forward->match, root, err))
        return -1;
    if (!socket_address_parse(forward->to, &forward->address))
        return node_error(node_get(node, "to"), err,
                          "must be an address and a port, such as 10.1.0.9:7700, got '%.80s'", forward->to);
    return 0;
}

int forward_list_read(const struct node *root, struct forward_list *list, struct error *err)
{
    const struct node *items = node_get(root, "forward");
    if (node_item_count(items) > MAX_STEPS)
        return node_error(items, err, "must have at most %d entries", MAX_STEPS);
    for (list->count = 0; list->count < node_item_count(items); list->count++)
        if (read_forward(root, node_item(items, list->count), &list->items[list->count], err))
            return -1;
    return 0;
}
