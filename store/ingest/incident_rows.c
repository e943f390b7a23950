#include "store/ingest/incident_rows.h"

#include "store/ingest/rows.h"

enum { INCIDENT_COLUMNS = 12 };

void incident_rows_add(struct draft *draft, const struct incident *incident)
{
    const struct stream_settings *stream =
        incident->stream == EVERY_STREAM ? NULL : &draft->streams->items[incident->stream];
    bool on_line = stream && stream->has_lines && incident->line != EVERY_LINE;
    struct record record = {.table = TABLE_INCIDENTS, .second = stored_second_of(incident->begin_ns)};
    struct buffer *out = draft_begin_record(draft);
    row_begin(out, INCIDENT_COLUMNS);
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
    row_text(out, incident->channel[0] ? incident->channel : NULL);
    row_bigint(out, (int64_t)(incident->summarised ?: 1));
    draft_end_record(draft, record);
}
