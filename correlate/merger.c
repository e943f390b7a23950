#include "correlate/merger.h"

#include "base/clock.h"

void merger_init(struct merger *merger, size_t receiver_count)
{
    *merger = (struct merger){receiver_count, 0, TIME_NONE, must_calloc(receiver_count, sizeof *merger->receivers)};
    for (size_t i = 0; i < receiver_count; i++)
        merger->receivers[i].progress_ns = TIME_NONE;
}

/* The slowest receiver's. One that has seen only a packet or two counts only while no other knows better. */
static int64_t agreed_progress_ns(const struct merger *merger)
{
    int64_t slowest_ns[2] = {INT64_MAX, INT64_MAX}, latest_ns = TIME_NONE;
    bool has_input = false;
    for (size_t i = 0; i < merger->receiver_count; i++) {
        const struct receiver_view *view = &merger->receivers[i];
        has_input |= !view->has_ended;
        if (view->has_stepped && !view->has_ended)
            return TIME_NONE;
        if (view->progress_ns != TIME_NONE && !view->has_ended)
            slowest_ns[view->is_sure] = min_ns(slowest_ns[view->is_sure], view->progress_ns);
        latest_ns = max_ns(latest_ns, view->progress_ns);
    }
    if (!has_input)
        return latest_ns;
    const int64_t progress_ns = slowest_ns[true] == INT64_MAX ? slowest_ns[false] : slowest_ns[true];
    return progress_ns == INT64_MAX ? TIME_NONE : progress_ns;
}

void merger_take(struct merger *merger, struct round *round)
{
    const struct reception *reception = &round->reception;
    struct receiver_view *view = &merger->receivers[round->receiver];
    view->progress_ns = reception->progress_ns;
    view->is_sure = reception->progress_is_sure;
    view->has_stepped &= view->progress_ns == TIME_NONE;
    view->has_ended = round->is_receivers_last && !round_hands_on(round);
    merger->ended_count += round->is_receivers_last;
    view->first_packet_ns = reception->first_packet_ns;
    view->last_packet_ns = reception->last_packet_ns;
    view->packets = reception->packets;
    view->layers = reception->layers;
    for (size_t i = 0; i < round->sources.count; i++) {
        view->sources[round->sources.items[i].source] = round->sources.items[i].status;
        view->has_source[round->sources.items[i].source] = true;
    }
    round->progress_ns = max_ns(merger->progress_ns, agreed_progress_ns(merger));
    round->advances = round->progress_ns > merger->progress_ns;
    round->ends_input = merger->ended_count == merger->receiver_count;
    round->ends_clock = reception->ends_clock && !round->ends_input;
    merger->progress_ns = round->ends_clock ? TIME_NONE : round->progress_ns;
    if (round->ends_clock) {
        view->progress_ns = TIME_NONE;
        view->has_stepped = true;
    }
}

static void read_source(const struct merger *merger, size_t index, struct health *health)
{
    struct source_status *sum = &health->sources[index];
    bool first = true;
    for (size_t i = 0; i < merger->receiver_count; i++) {
        const struct receiver_view *view = &merger->receivers[i];
        if (!view->has_source[index])
            continue;
        if (first)
            *sum = view->sources[index];
        else
            source_status_add(sum, &view->sources[index]);
        first = false;
        health->source_count = index + 1;
    }
}

void merger_read(const struct merger *merger, struct health *health)
{
    health->source_count = 0;
    for (size_t i = 0; i < MAX_SOURCES; i++)
        read_source(merger, i, health);
    health->packets = (struct packet_counters){0};
    health->layers = (struct layer_counters){0};
    health->first_packet_ns = health->last_packet_ns = 0;
    for (const struct receiver_view *view = merger->receivers; view < merger->receivers + merger->receiver_count;
         view++) {
        counters_add(packet_counter_set(), &health->packets, &view->packets);
        counters_add(layer_counter_set(), &health->layers, &view->layers);
        if (view->first_packet_ns <= 0)
            continue;
        health->first_packet_ns = min_ns(health->first_packet_ns ?: INT64_MAX, view->first_packet_ns);
        health->last_packet_ns = max_ns(health->last_packet_ns, view->last_packet_ns);
    }
}

static void carry_source(struct source_status *status, struct snapshot *snapshot)
{
    snapshot_text(snapshot, status->name, sizeof status->name);
    snapshot_text(snapshot, status->driver, sizeof status->driver);
    status->stamp = snapshot_bounded(snapshot, status->stamp, STAMP_POLL);
    SNAPSHOT(snapshot, status->error_ns);
    SNAPSHOT(snapshot, status->calibration_error_ns);
    SNAPSHOT(snapshot, status->outage.begin_ns);
    SNAPSHOT(snapshot, status->outage.end_ns);
    snapshot_totals(snapshot, source_counter_set(), &status->counters);
}

static void carry_view(struct receiver_view *view, struct snapshot *snapshot)
{
    snapshot_time_or(snapshot, &view->progress_ns, TIME_NONE);
    SNAPSHOT(snapshot, view->is_sure);
    SNAPSHOT(snapshot, view->has_stepped);
    if (!snapshot_holds(snapshot, RESUME_RELOAD))
        return;
    SNAPSHOT(snapshot, view->first_packet_ns);
    SNAPSHOT(snapshot, view->last_packet_ns);
    snapshot_totals(snapshot, packet_counter_set(), &view->packets);
    snapshot_totals(snapshot, layer_counter_set(), &view->layers);
    for (size_t i = 0; i < MAX_SOURCES; i++)
        if (SNAPSHOT(snapshot, view->has_source[i]))
            carry_source(&view->sources[i], snapshot);
}

void merger_carry(struct merger *merger, struct snapshot *snapshot)
{
    struct snapshot_section around;
    if (!snapshot_holds(snapshot, RESUME_NEXT_FILE) || !snapshot_begin(snapshot, &around, "progress"))
        return;
    snapshot_time_or(snapshot, &merger->progress_ns, TIME_NONE);
    snapshot_end(snapshot, &around);
    for (size_t i = 0; i < merger->receiver_count && snapshot_begin(snapshot, &around, "view %zu", i); i++) {
        carry_view(&merger->receivers[i], snapshot);
        snapshot_end(snapshot, &around);
    }
}
