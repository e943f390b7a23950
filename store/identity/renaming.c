#include "store/identity/renaming.h"

#include <string.h>

#include "base/array.h"
#include "base/json.h"
#include "base/json_text.h"
#include "store/ingest/draft.h"
#include "store/ingest/rows.h"

struct new_path_id {
    uint64_t old, new;
};

struct renaming {
    const char *name;
    ARRAY_OF(struct new_path_id) paths;
};

/* NOLINTNEXTLINE(misc-no-recursion): cJSON limits the depth. */
static void keep_digits(cJSON *item)
{
    if (cJSON_IsNumber(item))
        item->type = cJSON_Raw;
    for (cJSON *child = item->child; child; child = child->next)
        keep_digits(child);
}

static void rename_path(struct renaming *renaming, cJSON *path)
{
    cJSON *definition = cJSON_Duplicate(path, true), *old_id = cJSON_DetachItemFromObjectCaseSensitive(path, "id");
    static const char *const others[] = {"id", "first", "last", "thinned"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        cJSON_DeleteItemFromObjectCaseSensitive(definition, others[i]);
    struct new_path_id id = {strtoull(old_id->valuestring, NULL, 10), path_id_of(definition, renaming->name)};
    *ARRAY_PUSH(renaming->paths) = id;
    json_add_count(path, "id", id.new);
    cJSON_Delete(old_id);
    cJSON_Delete(definition);
}

static char *rename_notes(struct renaming *renaming, const char *text)
{
    cJSON *notes = json_parse_exactly(text, strlen(text));
    keep_digits(notes);
    cJSON_ReplaceItemInObjectCaseSensitive(cJSON_GetObjectItemCaseSensitive(notes, "run"), "appliance",
                                           cJSON_CreateString(renaming->name));
    for (cJSON *path = cJSON_GetObjectItemCaseSensitive(notes, "paths")->child; path; path = path->next)
        rename_path(renaming, path);
    char *renamed = cJSON_PrintUnformatted(notes);
    cJSON_Delete(notes);
    return renamed;
}

static uint64_t new_path_id(const struct renaming *renaming, uint64_t old)
{
    for (size_t i = 0; i < renaming->paths.count; i++)
        if (renaming->paths.items[i].old == old)
            return renaming->paths.items[i].new;
    return old;
}

static void rename_record(const struct renaming *renaming, struct record record, struct buffer *out)
{
    const struct owner_columns owner = table_owner_columns(record.table);
    const size_t head = out->length;
    buffer_extend(out, RECORD_HEAD_BYTES);
    for (const uint8_t *at = record.rows; at < record.rows + record.length;) {
        const int count = load_be16(at);
        row_begin(out, count);
        at += 2;
        for (int column = 1; column <= count; column++) {
            const size_t size = 4 + (load_be32(at) == UINT32_MAX ? 0 : load_be32(at));
            if (column == owner.appliance)
                row_text(out, renaming->name);
            else if (column == owner.path_id)
                row_bigint(out, (int64_t)new_path_id(renaming, load_be64(at + 4)));
            else
                buffer_append(out, at, size);
            at += size;
        }
    }
    record.length = out->length - head - RECORD_HEAD_BYTES;
    batch_write_record_head(out->data + head, &record);
}

struct buffer batch_renamed(const struct buffer *batch, struct batch_header header, const char *name)
{
    struct renaming renaming = {name};
    char *notes = rename_notes(&renaming, batch_notes(batch, &header));
    struct buffer out = {0};
    buffer_extend(&out, BATCH_HEADER_BYTES);
    struct record record;
    for (size_t position = 0; batch_next_record(batch, &header, &position, &record);)
        rename_record(&renaming, record, &out);
    header.records_length = out.length - BATCH_HEADER_BYTES;
    header.notes_length = strlen(notes) + 1;
    buffer_append(&out, notes, header.notes_length);
    batch_write_header(&out, &header);
    free(notes);
    free(renaming.paths.items);
    return out;
}
