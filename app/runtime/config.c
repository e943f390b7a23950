#include "app/runtime/config.h"

#include <sched.h>

#include "base/units.h"
#include "store/server/data_dir.h"

struct top_keys {
    const char *name;
    int64_t lateness_ns;
    const struct node *correlators, *read_by_its_folder;
};

#define SECTION(key, type)                                       \
    {                                                            \
        key, type, offsetof(struct top_keys, read_by_its_folder) \
    }

static const struct setting top_table[] = {
    {"name", SETTING_NAME, offsetof(struct top_keys, name)},
    {"lateness", SETTING_DURATION, offsetof(struct top_keys, lateness_ns), .max = 3600 * NS_PER_S},
    SECTION("sources", SETTING_LIST),
    SECTION("dpdk", SETTING_MAP),
    {"correlators", SETTING_TEXTS, offsetof(struct top_keys, correlators), .min = 1, .max = MAX_SHARDS},
    {"streams", SETTING_LIST, offsetof(struct top_keys, read_by_its_folder), .required = true},
    SECTION("hosts", SETTING_LIST),
    SECTION("lookups", SETTING_LIST),
    SECTION("paths", SETTING_LIST),
    SECTION("forward", SETTING_LIST),
    SECTION("state", SETTING_MAP),
    SECTION("alerts", SETTING_LIST),
    SECTION("metrics", SETTING_LIST),
    SECTION("notify", SETTING_LIST),
    SECTION("store", SETTING_MAP),
    SECTION("evidence", SETTING_MAP),
    SECTION("web", SETTING_MAP),
    {NULL},
};

static int read_correlators(const struct node *cores, struct config *config, struct error *err)
{
    for (; config->correlator_count < node_item_count(cores); config->correlator_count++) {
        const struct node *item = node_item(cores, config->correlator_count);
        int64_t core = 0;
        if (!parse_integer(item->text, &core) || core < 0 || core >= CPU_SETSIZE)
            return node_error(item, err, "must be the number of a core, 0 to %d, got '%.80s'", CPU_SETSIZE - 1,
                              item->text);
        config->correlator_cores[config->correlator_count] = (int)core;
    }
    return 0;
}

static struct config *read_config(struct node *root, struct error *err)
{
    if (!root)
        return NULL;
    struct config *config = must_calloc(1, sizeof *config);
    config->root = root;
    struct top_keys keys = {.name = "hopstitch", .lateness_ns = 100 * NS_PER_MS};
    if (settings_read(root, top_table, &keys, err) || read_correlators(keys.correlators, config, err) ||
        source_list_read(root, &config->sources, err) || stream_list_read(root, &config->streams, err) ||
        path_list_read(root, &config->paths, err) || state_settings_read(root, &config->state, err) ||
        forward_list_read(root, &config->forward, err) ||
        alert_rules_read(root, &config->streams, &config->paths, &config->alerts, err) ||
        metric_labels_read(root, &config->paths, &config->metrics, err) ||
        notify_settings_read(root, &config->notify, err) || store_settings_read(root, &config->store, err) ||
        evidence_settings_read(root, &config->evidence, err) || web_settings_read(root, &config->web, err)) {
        config_free(config);
        return NULL;
    }
    config->name = keys.name;
    config->lateness_ns = keys.lateness_ns;
    source_list_fit_lateness(&config->sources, keys.lateness_ns);
    return config;
}

void config_fit_disk(struct config *config)
{
    enum { LEAST_BYTES = 4000000 };
    const int64_t disk_bytes = data_dir_disk_bytes(config->store.data_dir);
    const int64_t share_bytes = disk_bytes ? max_ns(disk_bytes / 10, LEAST_BYTES) : INT64_MAX;
    if (!node_get(node_get(config->root, "evidence"), "size"))
        config->evidence.size = min_ns(config->evidence.size, share_bytes);
    if (!node_get(node_get(config->root, "state"), "size"))
        config->state.size = min_ns(config->state.size, share_bytes);
}

struct config *config_load(const char *path, struct error *err)
{
    return read_config(document_load(path, err), err);
}

struct config *config_parse(const char *name, const char *text, size_t length, struct error *err)
{
    return read_config(document_parse(name, text, length, err), err);
}

void config_free(struct config *config)
{
    if (!config)
        return;
    notify_settings_free(&config->notify);
    stream_list_free(&config->streams);
    document_free(config->root);
    free(config);
}

static void add_count(struct buffer *out, size_t count, const char *noun, const char *after)
{
    buffer_printf(out, "%zu %s%s%s", count, noun, count == 1 ? "" : "s", after);
}

void config_describe_size(const struct config *config, struct buffer *out)
{
    add_count(out, config->sources.count, "source", ", ");
    add_count(out, config->streams.count, "stream", ", ");
    add_count(out, config->paths.count, "path", ", ");
    add_count(out, config->alerts.count, "alert rule", "");
}

struct engine_options config_engine_options(const struct config *config)
{
    return (struct engine_options){&config->streams, &config->paths, config->lateness_ns};
}

void config_add_forwarding(const struct config *config, struct engine_options *options)
{
    for (size_t i = 0; i < config->forward.count; i++)
        options->side_steps[options->side_step_count++] = &config->forward.items[i].match;
}

int config_check_streams(const struct config *config, struct error *err)
{
    struct engine_options options = config_engine_options(config);
    config_add_forwarding(config, &options);
    struct engine *engine = engine_create(&options, err);
    int status = engine ? 0 : -1;
    engine_free(engine);
    return status;
}
