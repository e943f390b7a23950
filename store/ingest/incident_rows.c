#include "store/ingest/incident_rows.h"

#include "base/memory.h"
#include "store/ingest/rows.h"

/* The digest is of the first columns only, so that it is equal to that of any release. */
enum { DIGESTED_COLUMNS = 10, INCIDENT_COLUMNS = 12, REMEMBERED_INCIDENTS = 1 << 16 };

static uint64_t digest_of(struct incident_rows *rows, struct draft *draft)
{
    uint64_t digest = draft_digest(draft, 0);
    if (!draft->run.from_capture)
        return digest;
    if (!rows->repeats) {
        slot_table_init(&rows->digests, REMEMBERED_INCIDENTS);
        rows->repeats = must_calloc(REMEMBERED_INCIDENTS, sizeof *rows->repeats);
    }
    int slot = slot_table_find(&rows->digests, digest);
    if (slot != NO_SLOT)
        return draft_digest(draft, ++rows->repeats[slot]);
    bool reused;
    rows->repeats[slot_table_claim(&rows->digests, digest, &reused)] = 0;
    return digest;
}

void incident_rows_add(struct incident_rows *rows, struct draft *draft, const struct incident *incident)
{
    const struct stream_settings *stream =
        incident->stream == EVERY_STREAM ? NULL : &draft->streams->items[incident->stream];
    bool on_line = stream && stream->has_lines && incident->line != EVERY_LINE;
    struct record record = {.table = TABLE_INCIDENTS, .second = stored_second_of(incident->begin_ns)};
    struct buffer *out = draft_begin_record(draft);
    size_t start = out->length;
    row_begin(out, DIGESTED_COLUMNS);
    row_second(out, record.second);
    row_bigint(out, incident->begin_ns);
    row_bigint(out, incident->end_ns);
    row_bigint_if(out, incident->filled_ns != TIME_NONE, incident->filled_ns);
    row_bigint(out, (int64_t)incident->first);
    row_bigint(out, (int64_t)incident->count);
    row_text(out, draft->run.appliance);
    row_text(out, incident_kind_name(incident->kind));
    row_text(out, stream ? stream->name : NULL);
    row_text(out, on_line ? stream->lines[incident->line].name : NULL);
    record.digest = digest_of(rows, draft);
    store_be16(out->data + start, INCIDENT_COLUMNS);
    row_text(out, incident->channel[0] ? incident->channel : NULL);
    row_bigint(out, (int64_t)(incident->summarised ?: 1));
    draft_end_record(draft, record);
}

void incident_rows_free(struct incident_rows *rows)
{
    slot_table_free(&rows->digests);
    free(rows->repeats);
}
