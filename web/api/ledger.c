/* The counters as accounts: at each stage, what came in and where it went. */
#include <string.h>

#include "web/api/api.h"
#include "web/api/database.h"
#include "web/api/shapes.h"

struct account_draft {
    cJSON *entries;
    uint64_t sum;
};

static uint64_t enter(struct account_draft *draft, const char *name, uint64_t count, bool own_loss, const char *meaning)
{
    if (!draft->entries)
        draft->entries = cJSON_CreateArray();
    cJSON *json = json_add_object(draft->entries, NULL);
    json_add_text(json, "name", name);
    json_add_count(json, "count", count);
    cJSON_AddBoolToObject(json, "own_loss", own_loss);
    json_add_text(json, "meaning", meaning);
    draft->sum += count;
    return count;
}

static uint64_t enter_counter(struct account_draft *draft, struct counter_set set, const void *counters, size_t offset,
                              bool own_loss)
{
    size_t i = offset / sizeof(uint64_t);
    return enter(draft, set.names[i].name, counter_value(counters, i), own_loss, set.names[i].meaning);
}

#define ENTRY(draft, set, counters, name, own_loss) \
    enter_counter(draft, set##_counter_set(), counters, offsetof(struct set##_counters, name), own_loss)
#define ENTER(draft, set, counters, name) ENTRY(draft, set, counters, name, false)
#define ENTER_LOSS(draft, set, counters, name) ENTRY(draft, set, counters, name, true)

static void close_account(cJSON *accounts, struct account_draft *draft, const char *stage, const char *name,
                          uint64_t total)
{
    cJSON *json = json_add_object(accounts, NULL);
    json_add_text(json, "stage", stage);
    json_add_text(json, "name", name);
    json_add_count(json, "total", total);
    cJSON_AddBoolToObject(json, "balanced", total == draft->sum);
    cJSON_AddItemToObject(json, "entries", draft->entries);
}

static void add_capture(cJSON *accounts, const struct source_status *source)
{
    struct account_draft draft = {0};
    ENTER(&draft, source, &source->counters, packets);
    ENTER_LOSS(&draft, source, &source->counters, dropped);
    close_account(accounts, &draft, "capture", source->name, draft.sum);
}

static void add_packets(cJSON *accounts, const struct health *health)
{
    struct account_draft draft = {0};
    ENTER(&draft, packet, &health->packets, matched);
    ENTER(&draft, packet, &health->packets, unmatched);
    for (size_t i = 0; i < layer_counter_set().count; i++)
        enter_counter(&draft, layer_counter_set(), &health->layers, i * sizeof(uint64_t), false);
    close_account(accounts, &draft, "packets", NULL, health->packets.received);
}

static void add_decoding(cJSON *accounts, const struct packet_counters *packets)
{
    struct account_draft draft = {0};
    uint64_t passed_on = packets->matched > packets->shed_packets ? packets->matched - packets->shed_packets : 0;
    enter(&draft, "passed_on", passed_on, false, "Packets that went on to be decoded");
    ENTER_LOSS(&draft, packet, packets, shed_packets);
    close_account(accounts, &draft, "decoding", NULL, packets->matched);
}

static void add_messages(cJSON *accounts, const char *name, const struct stream_health *stream)
{
    struct account_draft draft = {0};
    uint64_t total = stream->decoding.decoded;
    ENTER(&draft, feed, &stream->feed, messages);
    ENTER(&draft, feed, &stream->feed, copies);
    ENTER_LOSS(&draft, feed, &stream->feed, shed);
    total += ENTER(&draft, stream, &stream->decoding, malformed_short);
    total += ENTER(&draft, stream, &stream->decoding, malformed_header);
    total += ENTER(&draft, stream, &stream->decoding, malformed_length);
    total += ENTER(&draft, stream, &stream->decoding, malformed_checksum);
    total += ENTER(&draft, stream, &stream->decoding, bad_timestamps);
    close_account(accounts, &draft, "messages", name, total);
}

static void add_events(cJSON *accounts, const char *name, const struct path_health *path)
{
    struct account_draft draft = {0};
    ENTER(&draft, path, &path->counters, joined);
    ENTER(&draft, path, &path->counters, duplicates);
    ENTER(&draft, path, &path->counters, orphans);
    ENTER(&draft, path, &path->counters, late);
    ENTER_LOSS(&draft, path, &path->counters, evicted);
    enter(&draft, "waiting", path->waiting, false, "Events held until any earlier ones have had time to come");
    close_account(accounts, &draft, "events", name, path->counters.events);
}

static void add_journeys(cJSON *accounts, const char *name, const struct path_health *path)
{
    static const char *const meanings[STATUSES] = {
        [STATUS_COMPLETE] = "Journeys that passed every step",
        [STATUS_PARTIAL] = "Journeys that reached the last step, but were not seen at all of them",
        [STATUS_FILTERED] = "Journeys that ended just before a selective step",
        [STATUS_LOST] = "Journeys that ended anywhere else",
    };
    struct account_draft draft = {0};
    for (int status = 0; status < STATUSES; status++)
        enter(&draft, journey_status_name(status), path->statuses[status], false, meanings[status]);
    enter(&draft, "open", path->open, false, "Journeys that have not ended yet");
    close_account(accounts, &draft, "journeys", name, draft.sum);
}

static void add_store(cJSON *accounts, const struct web *web)
{
    struct store_status store = database_status(web);
    struct account_draft draft = {0};
    ENTER(&draft, store, &store.counters, stored);
    ENTER(&draft, store, &store.counters, already_stored);
    enter(&draft, "waiting", store.waiting, false, "Journeys in memory or in the spool");
    ENTER_LOSS(&draft, store, &store.counters, dropped);
    close_account(accounts, &draft, "store", NULL, store.counters.offered + store.counters.recovered);
}

int api_ledger(struct request *request)
{
    const struct web_content *content = &request->web->content;
    const struct health *health = &request_glance(request)->health;
    cJSON *accounts = cJSON_AddArrayToObject(request->json, "accounts");
    for (size_t i = 0; i < health->source_count; i++)
        add_capture(accounts, &health->sources[i]);
    add_packets(accounts, health);
    add_decoding(accounts, &health->packets);
    for (size_t i = 0; i < content->streams->count; i++)
        add_messages(accounts, content->streams->items[i].name, &health->streams[i]);
    for (size_t i = 0; i < content->paths->count; i++)
        add_events(accounts, content->paths->items[i].name, &health->paths[i]);
    for (size_t i = 0; i < content->paths->count; i++)
        add_journeys(accounts, content->paths->items[i].name, &health->paths[i]);
    if (content->store)
        add_store(accounts, request->web);
    return 0;
}
