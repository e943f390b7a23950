/* The whole config file. Each folder reads its own keys. */
#pragma once

#include "analyze/alerts/rules.h"
#include "correlate/path_settings.h"
#include "store/evidence/settings.h"
#include "store/settings.h"
#include "web/notify/notify_settings.h"
#include "web/web_settings.h"

struct config {
    struct node *root; /* the rest borrows from it */
    const char *name;  /* the appliance's */
    int64_t lateness_ns;
    struct stream_list streams;
    struct path_list paths;
    struct alert_rules alerts;
    struct notify_settings notify;
    struct store_settings store;
    struct evidence_settings evidence;
    struct web_settings web;
};

struct config *config_load(const char *path, struct error *err);
/* `name` stands for the file in errors. */
struct config *config_parse(const char *name, const char *text, size_t length, struct error *err);
void config_free(struct config *config);
