#include "correlate/feeds/reorder.h"

#include <netinet/in.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/snapshot.h"

void reorder_free(struct reorder *reorder)
{
    for (size_t slot = 0; slot < reorder->sequences.count; slot++) {
        struct heap *kept = &reorder->sequences.items[slot].kept;
        for (size_t i = 0; i < kept->entries.count; i++)
            free(kept->entries.items[i].item);
        free(kept->entries.items);
    }
    slot_table_free(&reorder->slots);
    free(reorder->sequences.items);
    free(reorder->waiting.items);
}

struct reordered_sequence *reorder_find(struct reorder *reorder, uint64_t scope)
{
    if (UNLIKELY(!reorder->slots.capacity))
        slot_table_init(&reorder->slots, MAX_REORDERED_SEQUENCES);
    int slot = slot_table_find(&reorder->slots, scope);
    if (LIKELY(slot != NO_SLOT))
        return &reorder->sequences.items[slot];
    /* What the slot's last owner has kept stays until its time is up. */
    slot = slot_table_claim(&reorder->slots, scope, &(bool){false});
    if ((size_t)slot == reorder->sequences.count)
        *ARRAY_PUSH(reorder->sequences) = (struct reordered_sequence){0};
    reorder->sequences.items[slot].next = 0;
    reorder->sequences.items[slot].likely_scope = 0;
    return &reorder->sequences.items[slot];
}

int64_t unit_end_number(const struct unit *unit)
{
    return (int64_t)(unit->first + (unit->numbering == NUMBERING_UNITS ? 1 : unit->count));
}

static size_t bytes_of(const struct unit *unit)
{
    return sizeof(struct kept_unit) + unit->count * sizeof(struct message) + unit->length;
}

/* A copy goes by its last number, which puts it behind its originals. */
static void push(struct reorder *reorder, struct reordered_sequence *sequence, struct kept_unit *kept)
{
    const uint64_t number =
        kept->verdict.kind == COPY_NONE ? kept->unit.first : (uint64_t)unit_end_number(&kept->unit) - 1;
    heap_push(&sequence->kept, (struct heap_entry){(int64_t)number, reorder->arrivals++, kept});
    if (!sequence->is_listed)
        *ARRAY_PUSH(reorder->waiting) = (int)(sequence - reorder->sequences.items);
    sequence->is_listed = true;
}

static void copy_channel_name(struct kept_route *kept)
{
    if (!kept->route.channel)
        return;
    snprintf(kept->channel, sizeof kept->channel, "%s", kept->route.channel);
    kept->route.channel = kept->channel;
}

void reorder_keep(struct reorder *reorder, struct reordered_sequence *sequence, const struct kept_unit *details,
                  size_t first)
{
    const struct unit *whole = &details->unit;
    struct unit unit = *whole;
    unit.count = details->verdict.end - first;
    unit.first += unit.numbering == NUMBERING_MESSAGES ? first : 0;
    struct kept_unit *kept = must_realloc(NULL, 1, bytes_of(&unit));
    *kept = *details;
    unit.messages = kept->messages;
    unit.data = memcpy(kept->messages + unit.count, whole->data, whole->length);
    unit.layers = NULL;
    unit.route = &kept->route.route;
    kept->unit = unit;
    kept->first_index = first;
    kept->verdict.end = unit.count;
    kept->verdict.original_channel = NULL;
    copy_channel_name(&kept->route);
    copy_channel_name(&kept->original_route);
    for (size_t i = 0; i < unit.count; i++) {
        kept->messages[i] = whole->messages[first + i];
        kept->messages[i].data = unit.data + (kept->messages[i].data - whole->data);
        kept->messages[i].unit = &kept->unit;
    }
    reorder->bytes += bytes_of(&unit);
    push(reorder, sequence, kept);
}

void reorder_merge(struct reorder *reorder, uint64_t to_scope, uint64_t from_scope)
{
    const int slot = slot_table_find(&reorder->slots, from_scope);
    if (slot == NO_SLOT || to_scope == from_scope)
        return;
    struct reordered_sequence *to = reorder_find(reorder, to_scope), *from = &reorder->sequences.items[slot];
    while (from != to && from->kept.entries.count) {
        const struct heap_entry entry = heap_pop(&from->kept);
        ((struct kept_unit *)entry.item)->unit.scope = to_scope;
        heap_push(&to->kept, entry);
    }
    if (to->kept.entries.count && !to->is_listed) {
        *ARRAY_PUSH(reorder->waiting) = (int)(to - reorder->sequences.items);
        to->is_listed = true;
    }
}

/* Passes over any gap up to the number `least`. */
static void take_from(struct reorder *reorder, struct reordered_sequence *sequence, int64_t least, kept_units *due)
{
    while (sequence->kept.entries.count &&
           (heap_least_key(&sequence->kept) <= max_ns(least, sequence->next) || reorder->bytes > MAX_REORDERED_BYTES)) {
        struct kept_unit *kept = *ARRAY_PUSH(*due) = heap_pop(&sequence->kept).item;
        reorder->bytes -= bytes_of(&kept->unit);
        if (kept->verdict.kind == COPY_NONE)
            sequence->next = unit_end_number(&kept->unit);
    }
}

void reorder_take_due(struct reorder *reorder, struct reordered_sequence *sequence, kept_units *due)
{
    take_from(reorder, sequence, INT64_MIN, due);
}

/* The highest number that has been kept since before then, or INT64_MIN. */
static int64_t last_overdue(const struct reordered_sequence *sequence, int64_t before_ns)
{
    int64_t last = INT64_MIN;
    for (size_t i = 0; i < sequence->kept.entries.count; i++) {
        const struct heap_entry *entry = &sequence->kept.entries.items[i];
        if (((const struct kept_unit *)entry->item)->unit.time_ns < before_ns)
            last = max_ns(last, entry->key);
    }
    return last;
}

/* Pairing may take longer than a datagram can wait, so at the last moment the evidence so far has to do. */
static void merge_likely(struct reorder *reorder, int slot, int64_t before_ns)
{
    const uint64_t scope = reorder->sequences.items[slot].likely_scope;
    const int other = scope ? slot_table_find(&reorder->slots, scope) : NO_SLOT;
    if (scope && (last_overdue(&reorder->sequences.items[slot], before_ns) != INT64_MIN ||
                  (other != NO_SLOT && last_overdue(&reorder->sequences.items[other], before_ns) != INT64_MIN)))
        reorder_merge(reorder, scope, reorder->slots.slots[slot].key);
}

void reorder_give_up(struct reorder *reorder, int64_t before_ns, kept_units *due)
{
    for (size_t hops = 1; hops < MAX_LINES; hops++)
        for (size_t at = 0; at < reorder->waiting.count; at++)
            merge_likely(reorder, reorder->waiting.items[at], before_ns);
    size_t still_waiting = 0;
    for (size_t at = 0; at < reorder->waiting.count; at++) {
        struct reordered_sequence *sequence = &reorder->sequences.items[reorder->waiting.items[at]];
        take_from(reorder, sequence, last_overdue(sequence, before_ns), due);
        sequence->is_listed = sequence->kept.entries.count > 0;
        if (sequence->is_listed)
            reorder->waiting.items[still_waiting++] = reorder->waiting.items[at];
    }
    reorder->waiting.count = still_waiting;
}

/* Snapshots */

/* What loading needs to make a kept unit again. */
struct splitting {
    const struct stream_settings *stream;
    struct codec *codec;
    struct message *room;
};

static void carry_route(struct kept_route *kept, const struct stream_settings *stream, struct snapshot *snapshot)
{
    endpoint_carry(&kept->route.source, snapshot);
    endpoint_carry(&kept->route.destination, snapshot);
    snapshot_text(snapshot, kept->channel, sizeof kept->channel);
    kept->route.stream = stream->name;
}

static void carry_details(struct kept_unit *kept, const struct stream_settings *stream, struct snapshot *snapshot)
{
    snapshot_time(snapshot, &kept->unit.time_ns);
    snapshot_time_or(snapshot, &kept->unit.watermark_ns, TIME_NONE);
    SNAPSHOT(snapshot, kept->unit.details);
    SNAPSHOT(snapshot, kept->unit.scope);
    kept->first_index = snapshot_bounded(snapshot, kept->first_index, MAX_UNIT_MESSAGES);
    kept->verdict.end = snapshot_bounded(snapshot, kept->verdict.end, MAX_UNIT_MESSAGES);
    kept->verdict.kind = snapshot_bounded(snapshot, kept->verdict.kind, COPY_EARLIER);
    snapshot_time_or(snapshot, &kept->verdict.original_ns, TIME_NONE);
    kept->line = snapshot_bounded(snapshot, kept->line, stream->line_count - 1);
    SNAPSHOT(snapshot, kept->packet);
    SNAPSHOT(snapshot, kept->flow);
    SNAPSHOT(snapshot, kept->is_shed);
    carry_route(&kept->route, stream, snapshot);
    carry_route(&kept->original_route, stream, snapshot);
}

static void load_unit(struct reorder *reorder, struct reordered_sequence *sequence, const struct splitting *splitting,
                      struct snapshot *snapshot)
{
    struct kept_unit details = {0};
    struct buffer bytes = {0};
    carry_details(&details, splitting->stream, snapshot);
    snapshot_buffer(snapshot, &bytes);
    struct kept_route names[] = {details.route, details.original_route};
    details.route.route.channel = *names[0].channel ? names[0].channel : NULL;
    details.original_route.route.channel = *names[1].channel ? names[1].channel : NULL;
    uint8_t addresses[2 * sizeof details.route.route.source.address];
    const struct layers layers =
        layers_of_flow(&details.route.route.source, &details.route.route.destination, IPPROTO_UDP, addresses);
    struct unit *unit = &details.unit;
    unit->data = (const uint8_t *)buffer_text(&bytes);
    unit->length = bytes.length;
    unit->layers = &layers;
    unit->messages = splitting->room;
    splitting->codec->split(splitting->codec, unit);
    details.verdict.end += details.first_index;
    snapshot->failed |= details.verdict.end > unit->count || !unit->numbering || splitting->stream->is_tap;
    /* A PITCH time rests on the datagrams before. */
    for (size_t i = details.first_index; i < details.verdict.end && !snapshot->failed; i++)
        snapshot_time_or(snapshot, &unit->messages[i].time_ns, TIME_NONE);
    if (!snapshot->failed)
        reorder_keep(reorder, sequence, &details, details.first_index);
    buffer_free(&bytes);
}

static void save_units(struct heap *kept, const struct stream_settings *stream, struct snapshot *snapshot)
{
    struct heap rest = {0};
    for (size_t i = 0; i < kept->entries.count; i++)
        heap_push(&rest, kept->entries.items[i]);
    while (rest.entries.count) {
        struct kept_unit *unit = heap_pop(&rest).item;
        carry_details(unit, stream, snapshot);
        snapshot_buffer(snapshot, &(struct buffer){(uint8_t *)unit->unit.data, unit->unit.length});
        for (size_t i = 0; i < unit->unit.count; i++)
            snapshot_time_or(snapshot, &unit->messages[i].time_ns, TIME_NONE);
    }
    free(rest.entries.items);
}

void reorder_carry(struct reorder *reorder, const struct stream_settings *stream, struct codec *codec,
                   struct message *room, struct snapshot *snapshot)
{
    const size_t count = snapshot_count(snapshot, reorder->sequences.count, MAX_REORDERED_SEQUENCES);
    for (size_t slot = 0; slot < count; slot++) {
        uint64_t scope = snapshot->is_loading ? 0 : reorder->slots.slots[slot].key;
        struct reordered_sequence *sequence = reorder_find(reorder, SNAPSHOT(snapshot, scope));
        SNAPSHOT(snapshot, sequence->next);
        SNAPSHOT(snapshot, sequence->likely_scope);
        const size_t kept = snapshot_count(snapshot, sequence->kept.entries.count, SIZE_MAX);
        if (!snapshot->is_loading)
            save_units(&sequence->kept, stream, snapshot);
        for (size_t i = 0; snapshot->is_loading && i < kept && !snapshot->failed; i++)
            load_unit(reorder, sequence, &(struct splitting){stream, codec, room}, snapshot);
    }
}
