/* What only live capture needs of a decoder, and the account of its own drops. */
#include <string.h>

#include "collector/decode/decoder_state.h"

/* Idle time lags this much, so that packets which wait in a buffer are not late. */
#define IDLE_LAG_NS (250 * NS_PER_MS)
/* Event time needs two witnesses, so it trails the last packet that a full queue held. */
#define DROP_MARGIN_NS (40 * NS_PER_MS)

void decoder_note_drop(struct decoder *decoder, int64_t begin_ns, int64_t end_ns, uint64_t count)
{
    struct incident *drop = &decoder->own_drop;
    begin_ns = max_ns(begin_ns == TIME_NONE ? end_ns : begin_ns, 0);
    end_ns = max_ns(begin_ns, end_ns);
    if (drop->count && begin_ns > drop->end_ns + OWN_DROP_REPORT_NS)
        decoder_report_drop(decoder);
    if (!drop->count)
        *drop = (struct incident){INCIDENT_OWN_DROP, EVERY_STREAM, EVERY_LINE, begin_ns, end_ns, TIME_NONE};
    drop->begin_ns = min_ns(drop->begin_ns, begin_ns);
    drop->end_ns = max_ns(drop->end_ns, end_ns);
    drop->count += count;
}

void decoder_report_drop(struct decoder *decoder)
{
    if (!decoder->own_drop.count)
        return;
    /* Drops before the first time was known belong to the start. */
    if (!decoder->own_drop.begin_ns)
        decoder->own_drop.begin_ns = decoder->own_drop.end_ns = max_ns(decoder->time.progress_ns, 0);
    *ARRAY_PUSH(decoder->batch->incidents) = decoder->own_drop;
    decoder->own_drop.count = 0;
}

void decoder_see_source(struct decoder *decoder, size_t source, const struct source_status *status, int64_t steady_ns)
{
    struct source_clock *clock = &decoder->clocks[source];
    int64_t error_ns = origin_round_error(status->error_ns);
    if (error_ns != clock->error_ns || strcmp(clock->name, status->name) != 0) {
        memcpy(clock->name, status->name, sizeof clock->name);
        clock->error_ns = error_ns;
        for (size_t i = 0; i < decoder->line_count; i++)
            memset(decoder->lines[i].origins[source], 0, sizeof decoder->lines[i].origins[source]);
        memset(&decoder->flows, 0, sizeof decoder->flows);
    }
    int64_t now_ns = event_time_when_idle(&decoder->time);
    uint64_t dropped = status->counters.dropped - clock->dropped;
    /*
     * A full queue drops packets newer than those that it holds. So the span is as long as the steady clock says, and
     * runs on to the next look, and a little past the last packet read by then.
     */
    if (dropped || (clock->was_dropping && decoder->own_drop.count)) {
        int64_t begin_ns = clock->checked_ns == TIME_NONE ? now_ns : clock->checked_ns;
        int64_t elapsed_ns = clock->checked_steady_ns ? steady_ns - clock->checked_steady_ns : 0;
        int64_t end_ns = begin_ns == TIME_NONE
                             ? TIME_NONE
                             : max_ns(now_ns + min_ns(elapsed_ns, DROP_MARGIN_NS), begin_ns + elapsed_ns);
        decoder_note_drop(decoder, begin_ns, end_ns, dropped);
    }
    clock->was_dropping = dropped;
    clock->dropped = status->counters.dropped;
    clock->checked_ns = now_ns;
    clock->checked_steady_ns = steady_ns;
}

void decoder_see_others_drop(struct decoder *decoder)
{
    decoder->others_dropped_ns = max_ns(decoder->time.progress_ns, 0) + OWN_DROP_REPORT_NS;
}

void decoder_pass_time(struct decoder *decoder, int64_t steady_ns)
{
    int64_t from_ns = event_time_when_idle(&decoder->time);
    if (from_ns != decoder->idle_progress_ns) {
        decoder->idle_from_ns = decoder->idle_progress_ns = from_ns;
        decoder->idle_steady_ns = steady_ns;
    } else if (from_ns != TIME_NONE && steady_ns - decoder->idle_steady_ns > IDLE_LAG_NS) {
        decoder->idle_progress_ns = decoder->idle_from_ns + steady_ns - decoder->idle_steady_ns - IDLE_LAG_NS;
        decoder_advance(decoder, decoder->idle_progress_ns);
    }
}

void decoder_shed(struct decoder *decoder)
{
    enum { KEPT_INCIDENTS = 1024 };
    struct event_batch *batch = decoder->batch;
    int64_t begin_ns = INT64_MAX, end_ns = decoder->time.progress_ns;
    uint64_t packets = 0;
    bool stepped = batch->clock_stepped;
    for (const struct arrival *arrival = batch->arrivals.items; arrival < batch->arrivals.items + batch->arrivals.count;
         arrival++) {
        decoder->totals.shed[arrival->stream] += arrival->messages;
        packets += arrival->wire_bytes != 0;
    }
    for (size_t i = 0; i < batch->slots.count; i += event_slots(&batch->slots.items[i].event))
        begin_ns = min_ns(begin_ns, batch->slots.items[i].event.time_ns);
    begin_ns = max_ns(min_ns(begin_ns, end_ns), decoder->time.watermark_ns);
    size_t incidents = batch->incidents.count < KEPT_INCIDENTS ? batch->incidents.count : KEPT_INCIDENTS;
    event_batch_clear(batch);
    batch->incidents.count = incidents;
    if (stepped)
        event_batch_step_clock(batch);
    decoder_note_drop(decoder, begin_ns, end_ns, packets ? packets : 1);
}
