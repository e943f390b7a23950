/* The appliance itself, now. */
#include <sys/statvfs.h>

#include "evidence/evidence.h"
#include "web/api/api.h"
#include "web/api/database.h"
#include "web/api/shapes.h"
#include "web/notify/notifier.h"

static void add_source(cJSON *sources, const struct source_status *source)
{
    cJSON *json = json_add_object(sources, NULL);
    json_add_text(json, "name", source->name);
    json_add_text(json, "driver", source->driver);
    json_add_text(json, "timestamps", stamp_kind_name(source->stamp));
    cJSON_AddBoolToObject(json, "coarse", source->stamp == STAMP_POLL);
    add_error_bar(json, "error_ns", source->error_ns);
    add_counters(json, "counters", source_counter_set(), &source->counters);
}

static void add_sender(cJSON *senders, const struct sender_health *sender, const struct stream_list *streams)
{
    char run[DECIMAL_BYTES];
    cJSON *json = json_add_object(senders, NULL);
    json_add_text(json, "host", sender->host);
    json_add_text(json, "process", sender->process);
    json_add_text(json, "build", sender->build);
    json_add_count(json, "pid", sender->pid);
    json_add_bytes(json, "run", run, text_from_number(run, sender->run));
    json_add_text(json, "stream", streams->items[sender->stream].name);
    add_error_bar(json, "clock_error_ns", sender->clock_error_ns);
    json_add_instant(json, "last_heard", sender->last_heard_ns);
    cJSON_AddBoolToObject(json, "system_counter", sender->system_counter);
    cJSON_AddBoolToObject(json, "ended", sender->ended);
    json_add_count(json, "datagrams", sender->datagrams);
    json_add_count(json, "marks", sender->marks);
    json_add_count(json, "ring_drops", sender->ring_drops);
    json_add_count(json, "lost_datagrams", sender->lost_datagrams);
}

/* Adds null and returns NULL for a part that the appliance runs without. */
static cJSON *add_part(cJSON *system, const char *key, bool present)
{
    if (!present)
        cJSON_AddNullToObject(system, key);
    return present ? json_add_object(system, key) : NULL;
}

static void add_store(cJSON *system, const struct web *web)
{
    cJSON *json = add_part(system, "store", web->content.store);
    if (!json)
        return;
    struct store_status status = database_status(web);
    cJSON_AddBoolToObject(json, "up", status.up);
    json_add_text(json, "error", status.up ? NULL : status.error.text);
    json_add_integer(json, "spool_bytes", status.spool_bytes);
    json_add_integer(json, "spool_limit_bytes", status.spool_limit_bytes);
    json_add_maybe_integer(json, "database_bytes", status.database_bytes >= 0, status.database_bytes);
    add_counters(json, "counters", store_counter_set(), &status.counters);
}

static void add_evidence(cJSON *system, struct evidence *evidence)
{
    cJSON *json = add_part(system, "evidence", evidence);
    if (!json)
        return;
    struct evidence_status status;
    evidence_read_status(evidence, &status);
    json_add_instant(json, "oldest", status.oldest_ns);
    json_add_integer(json, "bytes", status.bytes);
    json_add_integer(json, "pinned_bytes", status.pinned_bytes);
    json_add_integer(json, "limit_bytes", status.size);
    cJSON_AddBoolToObject(json, "failing", status.failing);
    add_counters(json, "counters", evidence_counter_set(), &status.counters);
}

static void add_notifications(cJSON *system, struct notifier *notifier)
{
    struct notify_status targets[MAX_NOTIFY_TARGETS];
    size_t count = notifier ? notifier_status(notifier, targets) : 0;
    cJSON *list = cJSON_AddArrayToObject(system, "notifications");
    for (size_t i = 0; i < count; i++) {
        cJSON *json = json_add_object(list, NULL);
        json_add_text(json, "name", targets[i].name);
        json_add_text(json, "kind", targets[i].kind);
        json_add_count(json, "queued", targets[i].queued);
        add_maybe_text(json, "last_error", targets[i].last_error.text);
        add_counters(json, "counters", notify_counter_set(), &targets[i].counters);
    }
}

static void add_disk(cJSON *system, const char *folder)
{
    struct statvfs disk = {0};
    cJSON *json = add_part(system, "disk", folder && statvfs(folder, &disk) == 0);
    if (!json)
        return;
    json_add_count(json, "free_bytes", disk.f_bavail * disk.f_frsize);
    json_add_count(json, "total_bytes", disk.f_blocks * disk.f_frsize);
}

int api_system(struct request *request)
{
    const struct web *web = request->web;
    const struct health *health = &request_glance(request)->health;
    cJSON *json = request->json;
    json_add_instant(json, "time", health->time_ns);
    json_add_instant(json, "started", web->started_ns);
    cJSON *sources = cJSON_AddArrayToObject(json, "sources"), *senders = cJSON_AddArrayToObject(json, "senders");
    for (size_t i = 0; i < health->source_count; i++)
        add_source(sources, &health->sources[i]);
    for (size_t i = 0; i < health->sender_count; i++)
        add_sender(senders, &health->senders[i], web->content.streams);
    add_clocks(json, health);
    add_store(json, web);
    add_evidence(json, web->content.evidence);
    add_notifications(json, web->content.notifier);
    add_disk(json, web->content.data_dir);
    return 0;
}
