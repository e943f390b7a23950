#include "store/ingest/draft.h"

#include <string.h>
#include <xxhash.h>

#include "base/json.h"
#include "base/memory.h"

static void start_batch(struct draft *draft)
{
    static const char *const lists[] = {"partitions", "paths", "origins", "alerts", "replaced_channels"};
    draft->number++;
    draft->before = draft->so_far;
    draft->bytes = (struct buffer){0};
    buffer_extend(&draft->bytes, BATCH_HEADER_BYTES);
    draft->notes = cJSON_CreateObject();
    json_add_object(draft->notes, "run");
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        cJSON_AddArrayToObject(draft->notes, lists[i]);
    for (size_t table = 0; table < TABLES; table++)
        draft->written[table].last = -1;
}

static cJSON *note(const struct draft *draft, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(draft->notes, key);
}

/* Positive, and never 0. */
static uint64_t hash_json(const cJSON *json, uint64_t seed)
{
    char *text = cJSON_PrintUnformatted(json);
    uint64_t hash = XXH3_64bits_withSeed(text, strlen(text), seed);
    free(text);
    return hash >> 1 | 1;
}

uint64_t path_id_of(const cJSON *definition, const char *appliance)
{
    return hash_json(definition, XXH3_64bits(appliance, strlen(appliance)));
}

static void add_stream_names(cJSON *list, const struct stream_list *streams, const struct stream_set *set)
{
    struct buffer names = {0};
    EACH_STREAM(stream, set)
        buffer_printf(&names, "%s%s", names.length ? " " : "", streams->items[stream].name);
    json_add_text(list, NULL, buffer_text(&names));
    buffer_free(&names);
}

static cJSON *describe_path(const struct draft *draft, size_t path_index)
{
    const struct path_settings *path = &draft->paths->items[path_index];
    cJSON *json = cJSON_CreateObject();
    json_add_text(json, "name", path->name);
    cJSON *steps = cJSON_AddArrayToObject(json, "steps"), *hops = cJSON_AddArrayToObject(json, "hops");
    cJSON *ids = cJSON_AddArrayToObject(json, "id_at_step"), *dimensions = cJSON_AddArrayToObject(json, "dimensions");
    cJSON *streams = cJSON_AddArrayToObject(json, "streams");
    /* A path's ID is a hash of all this, so one that has none must not change. */
    cJSON *inferred = path_is_inferred(path) ? cJSON_AddArrayToObject(json, "inferred_hops") : NULL;
    for (size_t step = 0; step < path->step_count; step++) {
        struct buffer hop = {0};
        if (step + 1 < path->step_count)
            buffer_printf(&hop, "%s->%s", path->steps[step].name, path->steps[step + 1].name);
        json_add_text(hops, NULL, hop.length ? buffer_text(&hop) : "total");
        if (path_hop_is_inferred(path, step))
            json_add_text(inferred, NULL, hop.length ? buffer_text(&hop) : "total");
        buffer_free(&hop);
        json_add_text(steps, NULL, path->steps[step].name);
        add_stream_names(streams, draft->streams, &path->steps[step].match.streams);
        json_add_integer(ids, NULL, path->id_at_step[step] + 1);
    }
    for (size_t i = 0; i < path->dimension_count; i++)
        json_add_text(dimensions, NULL, path->dimensions[i]);
    /* This is hashed, and a path without any keeps the ID that earlier releases gave it. */
    if (path->field_count)
        cJSON_AddItemToObject(json, "fields", cJSON_CreateStringArray(path->fields, (int)path->field_count));
    return json;
}

void draft_init(struct draft *draft, const struct run *run, const struct stream_list *streams,
                const struct path_list *paths)
{
    memset(draft, 0, sizeof *draft);
    draft->run = *run;
    draft->so_far = (struct tally){.first_ns = INT64_MAX, .last_ns = TIME_NONE};
    draft->settled_ns = draft->whole_ns = TIME_NONE;
    start_batch(draft);
    draft_set_config(draft, streams, paths);
}

void draft_set_config(struct draft *draft, const struct stream_list *streams, const struct path_list *paths)
{
    draft->streams = streams;
    draft->paths = paths;
    draft->first_of_config = draft->number;
    free(draft->names);
    draft->names = must_calloc(paths->count + 1, sizeof *draft->names);
    for (size_t i = 0; i < paths->count; i++) {
        cJSON *json = describe_path(draft, i);
        draft->names[i].id = path_id_of(json, draft->run.appliance);
        cJSON_Delete(json);
    }
}

void draft_free(struct draft *draft)
{
    free(draft->names);
    buffer_free(&draft->bytes);
    cJSON_Delete(draft->notes);
}

uint64_t draft_path_id(struct draft *draft, size_t path_index, int64_t second)
{
    struct path_names *names = &draft->names[path_index];
    bool first = names->batch != draft->number;
    names->batch = draft->number;
    names->first_second = first ? second : min_ns(names->first_second, second);
    names->last_second = first ? second : max_ns(names->last_second, second);
    draft->so_far.first_ns = min_ns(draft->so_far.first_ns, second * NS_PER_S);
    draft->so_far.last_ns = max_ns(draft->so_far.last_ns, (second + 1) * NS_PER_S);
    return names->id;
}

static void add_name(cJSON *parent, const char *key, const char *name)
{
    json_add_text(parent, key, name[0] ? name : NULL);
}

uint64_t draft_origin_id(struct draft *draft, const struct origin *origin)
{
    struct origin_name *name = &draft->origins[origin->serial % ORIGIN_NAMES];
    if (name->batch == draft->number && name->serial == origin->serial)
        return name->id;
    cJSON *json = json_add_object(note(draft, "origins"), NULL), *body = json_add_object(json, "origin");
    json_add_text(body, "clock", origin->clock);
    add_name(body, "host", origin->host);
    add_name(body, "process", origin->process);
    add_name(body, "thread", origin->thread);
    add_name(body, "build", origin->build);
    cJSON_AddBoolToObject(body, "software", origin->software);
    cJSON_AddBoolToObject(body, "coarse", origin->coarse);
    if (origin->error_ns == ERROR_UNKNOWN)
        cJSON_AddNullToObject(body, "error_ns");
    else
        json_add_integer(body, "error_ns", origin->error_ns);
    json_add_integer(body, "offset_ns", origin->offset_ns);
    *name = (struct origin_name){origin->serial, hash_json(body, 0), draft->number};
    json_add_count(json, "id", name->id);
    return name->id;
}

struct buffer *draft_begin_record(struct draft *draft)
{
    buffer_extend(&draft->bytes, RECORD_HEAD_BYTES);
    draft->record_start = draft->bytes.length;
    return &draft->bytes;
}

uint64_t draft_new_part(const struct draft *draft)
{
    return draft->run.id + draft->records;
}

uint64_t draft_digest(struct draft *draft, uint64_t salt)
{
    if (!draft->run.from_capture)
        return draft_new_part(draft);
    return XXH3_64bits_withSeed(draft->bytes.data + draft->record_start, draft->bytes.length - draft->record_start,
                                salt);
}

static void ask_for_partitions(struct draft *draft, enum table table)
{
    struct written_seconds *written = &draft->written[table];
    if (written->last < 0)
        return;
    cJSON *partition = json_add_object(note(draft, "partitions"), NULL);
    json_add_text(partition, "kind", table_name(table));
    json_add_integer(partition, "second", written->first);
    json_add_integer(partition, "last", written->last);
    written->last = -1;
}

void draft_end_record(struct draft *draft, struct record record)
{
    record.length = draft->bytes.length - draft->record_start;
    batch_write_record_head(draft->bytes.data + draft->record_start - RECORD_HEAD_BYTES, &record);
    draft->records++;
    draft->so_far.journeys += record.journeys;
    draft->so_far.hops += record.hops;
    if (record.table == TABLE_UNROLLED)
        return;
    const enum table table = record.table == TABLE_VALUES ? TABLE_HISTOGRAMS : record.table;
    struct written_seconds *written = &draft->written[table];
    if (written->last / 3600 != record.second / 3600)
        ask_for_partitions(draft, table);
    written->first = written->last < 0 ? record.second : min_ns(written->first, record.second);
    written->last = max_ns(written->last, record.second);
}

void draft_replace_channels(struct draft *draft, size_t stream, int64_t second)
{
    cJSON *replaced = json_add_object(note(draft, "replaced_channels"), NULL);
    json_add_text(replaced, "stream", draft->streams->items[stream].name);
    json_add_integer(replaced, "second", second);
}

void draft_add_already_stored(struct draft *draft, size_t journeys)
{
    draft->so_far.journeys += journeys;
}

void draft_set_run_note(struct draft *draft, const char *key, cJSON *value)
{
    cJSON_DeleteItemFromObjectCaseSensitive(note(draft, "run"), key);
    cJSON_AddItemToObject(note(draft, "run"), key, value);
}

bool draft_is_empty(const struct draft *draft)
{
    return draft->number > draft->first_of_config && draft->bytes.length == BATCH_HEADER_BYTES &&
           !note(draft, "run")->child;
}

static void note_paths(struct draft *draft)
{
    for (size_t i = 0; i < draft->paths->count; i++) {
        const struct path_names *names = &draft->names[i];
        bool used = names->batch == draft->number;
        if (!used && draft->number > draft->first_of_config)
            continue;
        cJSON *json = describe_path(draft, i);
        json_add_count(json, "id", names->id);
        if (used) {
            json_add_integer(json, "first", names->first_second);
            json_add_integer(json, "last", names->last_second);
            cJSON_AddBoolToObject(json, "thinned", draft->paths->items[i].keep != KEEP_ALL);
        }
        cJSON_AddItemToArray(note(draft, "paths"), json);
    }
}

static void note_run(struct draft *draft, bool last)
{
    cJSON *run = note(draft, "run"), *before = json_add_object(draft->notes, "before");
    json_add_count(run, "id", draft->run.id);
    json_add_text(run, "appliance", draft->run.appliance);
    json_add_text(run, "mode", draft->run.mode);
    if (draft->run.home) {
        json_add_count(run, "home", draft->run.home);
        json_add_integer(run, "place_ns", draft->run.place_ns);
        cJSON_AddBoolToObject(run, "unnamed", draft->run.is_unnamed);
    }
    json_add_instant(run, "started_ns", draft->run.started_ns);
    json_add_instant(run, "ended_ns", last ? clock_utc_ns() : TIME_NONE);
    json_add_instant(run, "settled_ns", draft->settled_ns);
    json_add_instant(run, "whole_ns", draft->whole_ns);
    json_add_instant(run, "first_packet_ns", draft->first_packet_ns ?: TIME_NONE);
    json_add_instant(run, "last_packet_ns", draft->last_packet_ns ?: TIME_NONE);
    json_add_count(run, "last_batch", draft->number);
    json_add_count(run, "offered_journeys", draft->so_far.journeys);
    json_add_count(run, "offered_hops", draft->so_far.hops);
    json_add_count(before, "journeys", draft->before.journeys);
    json_add_count(before, "hops", draft->before.hops);
    json_add_instant(before, "first_ns", draft->before.last_ns == TIME_NONE ? TIME_NONE : draft->before.first_ns);
    json_add_instant(before, "last_ns", draft->before.last_ns);
}

struct buffer draft_seal(struct draft *draft, bool last)
{
    for (enum table table = 0; table < TABLES; table++)
        ask_for_partitions(draft, table);
    note_paths(draft);
    note_run(draft, last);
    char *notes = cJSON_PrintUnformatted(draft->notes);
    struct batch_header header = {
        .version = BATCH_VERSION,
        .from_capture = draft->run.from_capture,
        .run = draft->run.id,
        .number = draft->number,
        .journeys = draft->so_far.journeys - draft->before.journeys,
        .records_length = draft->bytes.length - BATCH_HEADER_BYTES,
        .notes_length = strlen(notes) + 1,
    };
    struct buffer bytes = draft->bytes;
    buffer_append(&bytes, notes, header.notes_length);
    batch_write_header(&bytes, &header);
    free(notes);
    cJSON_Delete(draft->notes);
    start_batch(draft);
    return bytes;
}
