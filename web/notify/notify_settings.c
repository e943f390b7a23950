#include "web/notify/notify_settings.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "analyze/alerts/alert.h"
#include "base/memory.h"
#include "web/notify/http_client.h"
#include "web/notify/syslog_client.h"

/* A target as it is written. */
struct keys {
    struct notify_target target;
    const char *name, *ca_file;
    int facility;
};

#define KEY(name, kind, field) .key = (name), .type = (kind), .offset = offsetof(struct keys, field)
#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

/* clang-format off */
#define COMMON_KEYS                                                                             \
    {KEY("name", SETTING_NAME, name)},                                                          \
    {KEY("severity", SETTING_CHOICE, target.severity), CHOICES("critical", "warning", "info")}, \
    {KEY("retries", SETTING_INTEGER, target.retries), .max = 100},                              \
    {KEY("dashboard", SETTING_TEXT, target.dashboard)}
#define HTTP_KEYS                                                                                       \
    {KEY("timeout", SETTING_DURATION, target.timeout_ns), .min = 10 * NS_PER_MS, .max = 60 * NS_PER_S}, \
    {KEY("headers", SETTING_MAP, target.headers)},                                                      \
    {KEY("ca_file", SETTING_TEXT, ca_file)}
/* clang-format on */

static const struct setting webhook_keys[] = {
    {KEY("webhook", SETTING_TEXT, target.address)},
    COMMON_KEYS,
    HTTP_KEYS,
    {0},
};

static const struct setting alertmanager_keys[] = {
    {KEY("alertmanager", SETTING_TEXT, target.address)},
    COMMON_KEYS,
    HTTP_KEYS,
    {KEY("labels", SETTING_MAP, target.labels)},
    {KEY("resend", SETTING_DURATION, target.resend_ns), .min = 100 * NS_PER_MS, .max = 3600 * NS_PER_S},
    {0},
};

static const struct setting syslog_keys[] = {
    {KEY("syslog", SETTING_TEXT, target.address)},
    COMMON_KEYS,
    {KEY("facility", SETTING_CHOICE, facility),
     CHOICES("daemon", "user", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7")},
    {0},
};

static const int facility_numbers[] = {3, 1, 16, 17, 18, 19, 20, 21, 22, 23};

/* The first key of each table is the kind's name. */
static const struct setting *const key_tables[NOTIFY_KINDS] = {webhook_keys, alertmanager_keys, syslog_keys};

const char *notify_kind_name(enum notify_kind kind)
{
    return key_tables[kind][0].key;
}

static int read_kind(const struct node *map, enum notify_kind *kind, struct error *err)
{
    int found = 0;
    for (enum notify_kind candidate = 0; map->kind == NODE_MAP && candidate < NOTIFY_KINDS; candidate++) {
        if (node_get(map, notify_kind_name(candidate))) {
            *kind = candidate;
            found++;
        }
    }
    return found == 1 ? 0
                      : node_error(map, err, "a target needs exactly one of the keys webhook, alertmanager, syslog");
}

static bool is_word(const char *text, const char *punctuation)
{
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr(punctuation, *at))
            return false;
    return *text;
}

static bool is_one_line(const struct node *node)
{
    if (node->kind != NODE_TEXT)
        return false;
    for (const char *at = node->text; *at; at++)
        if (iscntrl((unsigned char)*at))
            return false;
    return node->text[0];
}

static int check_headers(const struct node *map, struct error *err)
{
    for (size_t i = 0; map && i < map->count; i++)
        if (!is_word(map->items[i].key, "-_") || !is_one_line(&map->items[i]))
            return node_error(&map->items[i], err,
                              "a header needs a name of letters, digits, - and _, and one line of text");
    return 0;
}

static int check_labels(const struct node *map, struct error *err)
{
    static const char *const own[] = {"alertname", "kind", "severity", "subject",
                                      "metric",    "path", "instance", "alert_id"};
    for (size_t i = 0; map && i < map->count; i++) {
        const struct node *label = &map->items[i];
        if (!is_word(label->key, "_") || isdigit((unsigned char)label->key[0]) || !is_one_line(label))
            return node_error(label, err,
                              "a label needs a name of letters, digits and _ that starts with no digit, "
                              "and one line of text");
        for (size_t j = 0; j < COUNT_OF(own); j++)
            if (strcmp(label->key, own[j]) == 0)
                return node_error(label, err, "hopstitch sets this label itself");
    }
    return 0;
}

/* The URL is not repeated in the error, since it can hold a secret. */
static int check_url(const struct node *node, struct error *err)
{
    return node && !http_url_is_valid(node->text) ? node_error(node, err, "must be an http:// or https:// URL") : 0;
}

static int check_address(const struct node *node, enum notify_kind kind, struct error *err)
{
    struct syslog_address address;
    if (kind != NOTIFY_SYSLOG)
        return check_url(node, err);
    if (syslog_address_parse(node->text, &address))
        return 0;
    return node_error(node, err, "must be a socket's full path, such as /dev/log, or udp://HOST[:PORT], got '%.80s'",
                      node->text);
}

static int read_ca_file(const struct node *node, struct notify_target *target, struct error *err)
{
    if (!node)
        return 0;
    target->ca_file = node_file_path(node);
    return access(target->ca_file, R_OK) ? node_error(node, err, "%s: %m", target->ca_file) : 0;
}

/* A target with no name takes its kind's, numbered from the second on. */
static int name_target(const struct node *map, const char *name, struct notify_settings *settings, struct error *err)
{
    struct notify_target *target = &settings->items[settings->count - 1];
    target->is_named = name != NULL;
    int number = 1;
    for (const struct notify_target *earlier = settings->items; earlier < target; earlier++)
        number += earlier->kind == target->kind;
    if (name || number == 1)
        snprintf(target->name, NAME_BYTES, "%s", name ? name : notify_kind_name(target->kind));
    else
        snprintf(target->name, NAME_BYTES, "%s_%d", notify_kind_name(target->kind), number);
    for (const struct notify_target *earlier = settings->items; earlier < target; earlier++)
        if (strcmp(earlier->name, target->name) == 0)
            return node_error(map, err, "the name '%s' is already used", target->name);
    return 0;
}

static int read_target(const struct node *map, struct notify_settings *settings, struct error *err)
{
    struct keys keys = {
        .target = {.severity = SEVERITY_INFO, .timeout_ns = 5 * NS_PER_S, .retries = 10, .resend_ns = 60 * NS_PER_S}};
    if (read_kind(map, &keys.target.kind, err) || settings_read(map, key_tables[keys.target.kind], &keys, err))
        return -1;
    struct notify_target *target = &settings->items[settings->count++];
    *target = keys.target;
    target->facility = facility_numbers[keys.facility];
    if (name_target(map, keys.name, settings, err) ||
        check_address(node_get(map, notify_kind_name(target->kind)), target->kind, err) ||
        check_url(node_get(map, "dashboard"), err) || check_headers(target->headers, err) ||
        check_labels(target->labels, err))
        return -1;
    return read_ca_file(node_get(map, "ca_file"), target, err);
}

int notify_settings_read(const struct node *root, struct notify_settings *settings, struct error *err)
{
    const struct node *list = node_get(root, "notify");
    if (list && (list->kind != NODE_LIST || list->count > MAX_NOTIFY_TARGETS))
        return node_error(list, err, "must be a list of up to %d targets", MAX_NOTIFY_TARGETS);
    for (size_t i = 0; list && i < list->count; i++)
        if (read_target(&list->items[i], settings, err))
            return -1;
    return 0;
}

void notify_settings_free(struct notify_settings *settings)
{
    for (size_t i = 0; i < settings->count; i++)
        free(settings->items[i].ca_file);
    settings->count = 0;
}

struct notify_target notify_target_copy(const struct notify_target *target)
{
    struct notify_target copy = *target;
    copy.address = must_strdup(target->address);
    copy.dashboard = target->dashboard ? must_strdup(target->dashboard) : NULL;
    copy.headers = NULL;
    copy.ca_file = NULL;
    const size_t count = target->labels ? target->labels->count : 0;
    struct node *labels = must_calloc(1 + count, sizeof *labels);
    *labels = (struct node){NODE_MAP, .items = labels + 1, .count = count};
    for (size_t i = 0; i < count; i++)
        labels->items[i] = (struct node){NODE_TEXT, .key = must_strdup(target->labels->items[i].key),
                                         .text = must_strdup(target->labels->items[i].text)};
    copy.labels = labels;
    return copy;
}

void notify_target_free_copy(struct notify_target *copy)
{
    for (size_t i = 0; i < copy->labels->count; i++) {
        free(copy->labels->items[i].key);
        free(copy->labels->items[i].text);
    }
    free((void *)copy->labels);
    free((void *)copy->dashboard);
    free((void *)copy->address);
}
