#include "collector/live/settings.h"

#include <arpa/inet.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"

#define MEBIBYTE (INT64_C(1) << 20)

/* The keys that need more reading than a table gives. */
struct keys {
    struct source_settings source;
    const char *address;
    const struct node *cores;
};

#define KEY(name) offsetof(struct keys, name)
#define FIELD(name) KEY(source.name)

static const char *const timestamp_names[] = {"auto", "hardware", "software", NULL};

static const struct setting dpdk_table[] = {
    {"name", SETTING_NAME, FIELD(name), .required = true},
    {"dpdk", SETTING_TEXT, .offset = FIELD(device)},
    {"cores", SETTING_TEXTS, .offset = KEY(cores)},
    {"queues", SETTING_INTEGER, FIELD(queues), .min = 1, .max = MAX_QUEUES},
    {"ring", SETTING_INTEGER, FIELD(ring_packets), .min = 64, .max = 32768},
    {"mtu", SETTING_INTEGER, FIELD(mtu), .min = 1500, .max = 16000},
    {"address", SETTING_TEXT, .offset = KEY(address)},
    {"timestamps", SETTING_CHOICE, FIELD(timestamps), .choices = timestamp_names},
    {"promiscuous", SETTING_BOOLEAN, .offset = FIELD(promiscuous)},
    {0},
};

static const struct setting interface_table[] = {
    {"name", SETTING_NAME, FIELD(name), .required = true},
    {"interface", SETTING_TEXT, .offset = FIELD(device)},
    {"cores", SETTING_TEXTS, .offset = KEY(cores)},
    {"buffer", SETTING_SIZE, FIELD(buffer_bytes), .min = 1000000, .max = 2000000000},
    {"capture_filter", SETTING_TEXT, .offset = FIELD(filter)},
    {"timestamps", SETTING_CHOICE, FIELD(timestamps), .choices = timestamp_names},
    {"promiscuous", SETTING_BOOLEAN, .offset = FIELD(promiscuous)},
    {0},
};

static const struct setting udp_table[] = {
    {"name", SETTING_NAME, FIELD(name), .required = true},
    {"udp", SETTING_TEXT, .offset = FIELD(device)},
    {"cores", SETTING_TEXTS, .offset = KEY(cores)},
    {"buffer", SETTING_SIZE, FIELD(buffer_bytes), .min = 64000, .max = 1000000000},
    {"join_on", SETTING_TEXT, .offset = FIELD(join_on)},
    {0},
};

static const struct {
    const char *key;
    const struct setting *table;
} kinds[] = {
    [SOURCE_DPDK] = {"dpdk", dpdk_table},
    [SOURCE_INTERFACE] = {"interface", interface_table},
    [SOURCE_UDP] = {"udp", udp_table},
};

static int find_kind(const struct node *node, struct error *err)
{
    int kind = -1, found = 0;
    for (size_t i = 0; i < COUNT_OF(kinds) && node->kind == NODE_MAP; i++) {
        if (node_get(node, kinds[i].key)) {
            kind = (int)i;
            found++;
        }
    }
    if (found != 1)
        return node_error(node, err, "a source needs a 'name' and exactly one of 'dpdk', 'interface' and 'udp'");
    return kind;
}

static int read_endpoint(struct source_settings *source, struct error *err)
{
    if (!socket_address_parse(source->device, &source->endpoint))
        return node_error(node_get(source->node, "udp"), err,
                          "must be an address and a port, such as 0.0.0.0:7700 or \"[::]:7700\", got '%.80s'",
                          source->device);
    if (source->join_on && !socket_address_is_group(&source->endpoint))
        return node_error(node_get(source->node, "join_on"), err, "needs a multicast group in 'udp', got '%s'",
                          source->device);
    return 0;
}

static int read_address(struct source_settings *source, const char *text, struct error *err)
{
    if (inet_pton(AF_INET, text, &source->address) != 1 || !source->address.s_addr ||
        ntohl(source->address.s_addr) >= INADDR_UNSPEC_GROUP)
        return node_error(node_get(source->node, "address"), err,
                          "must be one host's IPv4 address, such as 10.0.0.9, got '%.80s'", text);
    return 0;
}

static int read_cores(struct source_settings *source, const struct node *cores, struct error *err)
{
    for (size_t i = 0; i < MAX_QUEUES; i++)
        source->cores[i] = -1;
    if (cores && node_item_count(cores) != (size_t)source->queues)
        return node_error(cores, err, "must name one core for each queue, so %d, got %zu", (int)source->queues,
                          node_item_count(cores));
    for (size_t i = 0; i < node_item_count(cores); i++) {
        const struct node *core = node_item(cores, i);
        if (!parse_integer(core->text, &source->cores[i]) || source->cores[i] < 0 || source->cores[i] >= CPU_SETSIZE)
            return node_error(core, err, "must be 0 to %d, got '%.80s'", CPU_SETSIZE - 1, core->text);
    }
    return 0;
}

static int read_source(const struct node *node, struct source_settings *source, struct error *err)
{
    int kind = find_kind(node, err);
    if (kind < 0)
        return -1;
    struct keys keys = {.source = {.node = node,
                                   .kind = kind,
                                   .promiscuous = true,
                                   .buffer_bytes = (kind == SOURCE_UDP ? 16 : 64) * MEBIBYTE,
                                   .queues = 1,
                                   .handover_ms = LONGEST_HANDOVER_MS,
                                   .ring_packets = 8192,
                                   .mtu = DEFAULT_MTU}};
    if (settings_read(node, kinds[kind].table, &keys, err) < 0)
        return -1;
    *source = keys.source;
    if (source->ring_packets & (source->ring_packets - 1))
        return node_error(node_get(node, "ring"), err, "must be a power of two, got '%d'", (int)source->ring_packets);
    if (keys.address && read_address(source, keys.address, err) < 0)
        return -1;
    if (kind == SOURCE_UDP && read_endpoint(source, err) < 0)
        return -1;
    return read_cores(source, keys.cores, err);
}

static int check_port_is_free(const struct source_list *list, const struct source_settings *source, struct error *err)
{
    size_t length = strcspn(source->device, ",");
    for (const struct source_settings *other = list->items; other < source; other++) {
        if (source->kind == SOURCE_DPDK && other->kind == SOURCE_DPDK && strcspn(other->device, ",") == length &&
            strncasecmp(other->device, source->device, length) == 0)
            return node_error(node_get(source->node, "dpdk"), err, "the source %s already has the port %.*s",
                              other->name, (int)length, source->device);
    }
    return 0;
}

void source_list_fit_lateness(struct source_list *list, int64_t lateness_ns)
{
    enum { SHORTEST_HANDOVER_MS = 4 }; /* a tick of many kernels */
    for (size_t i = 0; i < list->count; i++)
        list->items[i].handover_ms =
            max_ns(SHORTEST_HANDOVER_MS, min_ns(lateness_ns / 4 / NS_PER_MS, LONGEST_HANDOVER_MS));
}

int source_list_read(const struct node *root, struct source_list *list, struct error *err)
{
    static const struct setting table[] = {
        {"eal", SETTING_TEXTS, .offset = offsetof(struct source_list, eal_arguments)},
        {0},
    };
    *list = (struct source_list){0};
    if (settings_read(node_get(root, "dpdk"), table, list, err) < 0)
        return -1;
    const struct node *sources = node_get(root, "sources");
    if (!sources)
        return 0;
    if (sources->kind != NODE_LIST || sources->count > MAX_SOURCES)
        return node_error(sources, err, "must be a list of at most %d sources", MAX_SOURCES);
    for (; list->count < sources->count; list->count++) {
        if (read_source(node_item(sources, list->count), &list->items[list->count], err) < 0 ||
            check_port_is_free(list, &list->items[list->count], err) < 0)
            return -1;
    }
    return settings_check_unique_names(sources, err);
}

int source_error(const struct source_settings *source, struct error *err)
{
    struct error cause = *err;
    return node_error(node_get(source->node, kinds[source->kind].key), err, "cannot open '%s' for the source %s: %s",
                      source->device, source->name, cause.text);
}
