/* The whole config file. Each folder reads its own keys. */
#pragma once

#include "analyze/alerts/rules.h"
#include "analyze/state/settings.h"
#include "app/forward/settings.h"
#include "correlate/engine.h"
#include "evidence/settings.h"
#include "store/settings.h"
#include "web/metrics/value_metrics.h"
#include "web/notify/notify_settings.h"
#include "web/web_settings.h"

struct config {
    struct node *root; /* the rest borrows from it */
    const char *name;  /* the appliance's */
    int64_t lateness_ns;
    size_t correlator_count; /* 0: one, on no core of its own */
    int correlator_cores[MAX_SHARDS];
    struct source_list sources;
    struct stream_list streams;
    struct path_list paths;
    struct forward_list forward;
    struct state_settings state;
    struct alert_rules alerts;
    struct notify_settings notify;
    struct metric_labels metrics;
    struct store_settings store;
    struct evidence_settings evidence;
    struct web_settings web;
};

struct config *config_load(const char *path, struct error *err);
/* `name` stands for the file in errors. */
struct config *config_parse(const char *name, const char *text, size_t length, struct error *err);
/* Once the data directory is known: on a small disk, sizes that were left to their defaults spare the database. */
void config_fit_disk(struct config *config);
void config_free(struct config *config);
/* Such as "1 source, 2 streams, 3 paths, 0 alert rules". */
void config_describe_size(const struct config *config, struct buffer *out);

/* With no sinks, one agent and one correlator. */
struct engine_options config_engine_options(const struct config *config);
/* Only a live appliance forwards. */
void config_add_forwarding(const struct config *config, struct engine_options *options);
/* What only the codecs can tell: protocols, layouts, schemas, filters, and the steps' types and fields. */
int config_check_streams(const struct config *config, struct error *err);
