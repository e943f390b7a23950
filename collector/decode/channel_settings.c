#include "collector/decode/channel_settings.h"

#include <string.h>

#include "base/address.h"
#include "base/slot_table.h"

struct channel_keys {
    const char *name, *lines[MAX_LINES];
};

static const struct setting channel_table[] = {
    {"name", SETTING_NAME, offsetof(struct channel_keys, name), .required = true},
    {"a", SETTING_TEXT, offsetof(struct channel_keys, lines[0])},
    {"b", SETTING_TEXT, offsetof(struct channel_keys, lines[1])},
    {"c", SETTING_TEXT, offsetof(struct channel_keys, lines[2])},
    {"d", SETTING_TEXT, offsetof(struct channel_keys, lines[3])},
    {NULL},
};

const char *channel_line_name(size_t line)
{
    return channel_table[1 + line].key;
}

static int read_address(const struct node *node, struct ip_endpoint *endpoint, struct error *err)
{
    union socket_address address;
    if (!socket_address_parse(node->text, &address))
        return node_error(node, err, "must be an address and a port, such as 233.252.0.1:14310, got '%.80s'",
                          node->text);
    if (address.any.sa_family == AF_INET) {
        *endpoint =
            (struct ip_endpoint){.address_bytes = sizeof address.v4.sin_addr, .port = ntohs(address.v4.sin_port)};
        memcpy(endpoint->address, &address.v4.sin_addr, sizeof address.v4.sin_addr);
    } else {
        *endpoint =
            (struct ip_endpoint){.address_bytes = sizeof endpoint->address, .port = ntohs(address.v6.sin6_port)};
        memcpy(endpoint->address, &address.v6.sin6_addr, sizeof endpoint->address);
    }
    return 0;
}

static int read_channel(const struct node *node, struct channel_settings *channel, size_t *line_count,
                        struct error *err)
{
    struct channel_keys keys = {0};
    if (settings_read(node, channel_table, &keys, err))
        return -1;
    channel->name = keys.name;
    size_t end = 0;
    for (size_t line = 0; line < MAX_LINES; line++) {
        if (keys.lines[line] && read_address(node_get(node, channel_line_name(line)), &channel->lines[line], err))
            return -1;
        end = keys.lines[line] ? line + 1 : end;
    }
    *line_count = end > *line_count ? end : *line_count;
    return end ? 0 : node_error(node, err, "needs an address for at least one of the lines a, b, c and d");
}

static bool has_own_keys(const struct stream_settings *stream, size_t line)
{
    const struct node *lines = node_get(stream->codec.node, "lines");
    for (size_t i = 0; i < node_item_count(lines); i++) {
        const struct node *name = node_get(node_item(lines, i), "name");
        if (name && name->text && strcmp(name->text, channel_line_name(line)) == 0)
            return true;
    }
    return false;
}

/* Two lines may share an address only if their own keys, such as `vlan`, can tell them apart. */
static int check_addresses(const struct node *list, const struct stream_settings *stream, struct error *err)
{
    struct slot_table seen;
    slot_table_init(&seen, MAX_LINES * MAX_CHANNELS);
    struct user {
        uint16_t channel, line;
    } *users = must_calloc(MAX_LINES * stream->channel_count, sizeof *users);
    int status = 0;
    for (size_t line = 0; line < stream->line_count; line++) {
        for (size_t i = 0; i < stream->channel_count && !status; i++) {
            const struct ip_endpoint *address = &stream->channels[i].lines[line];
            if (!address->address_bytes)
                continue;
            uint64_t key = XXH3_64bits(address, sizeof *address);
            int slot = slot_table_find(&seen, key);
            if (slot == NO_SLOT)
                slot = slot_table_claim(&seen, key, &(bool){false});
            else if (users[slot].line == line || !has_own_keys(stream, line) || !has_own_keys(stream, users[slot].line))
                status = node_error(node_get(node_item(list, i), channel_line_name(line)), err,
                                    "this is already the address of line %s of channel %s%s",
                                    channel_line_name(users[slot].line), stream->channels[users[slot].channel].name,
                                    users[slot].line == line ? "" : "; tell the two apart under 'lines', as by 'vlan'");
            users[slot] = (struct user){i, line};
        }
    }
    free(users);
    slot_table_free(&seen);
    return status;
}

int channel_settings_read(const struct node *list, struct stream_settings *stream, struct error *err)
{
    stream->channel_count = node_item_count(list);
    stream->channels = must_calloc(stream->channel_count, sizeof *stream->channels);
    for (size_t i = 0; i < stream->channel_count; i++)
        if (read_channel(node_item(list, i), &stream->channels[i], &stream->line_count, err))
            return -1;
    return settings_check_unique_names(list, err) || check_addresses(list, stream, err) ? -1 : 0;
}

void channel_settings_select(const struct stream_settings *stream, size_t line, struct selector *selector)
{
    struct channel_address *addresses = must_calloc(stream->channel_count, sizeof *addresses);
    selector->channels = addresses;
    for (size_t i = 0; i < stream->channel_count; i++)
        if (stream->channels[i].lines[line].address_bytes)
            addresses[selector->channel_count++] = (struct channel_address){stream->channels[i].lines[line], i};
}
