/* A receiver in a snapshot. */
#include "collector/decode/receiver_state.h"
#include "collector/decode/stream_map.h"

/* Packets' numbers settle ties of time, so they go on even where the totals start again. */
static void carry_counts(struct receiver *receiver, struct snapshot *snapshot)
{
    struct reception *reception = &receiver->reception;
    snapshot_totals(snapshot, packet_counter_set(), &reception->packets);
    SNAPSHOT(snapshot, reception->packets.received);
    SNAPSHOT(snapshot, receiver->received_at_major);
    SNAPSHOT(snapshot, receiver->unselected);
    SNAPSHOT(snapshot, receiver->uncounted);
    if (snapshot->is_loading && !snapshot_keeps_totals(snapshot))
        receiver->uncounted = receiver->unselected = reception->packets.received;
    incident_carry(&reception->growing_drop, snapshot);
    reception->growing_drop.stream = EVERY_STREAM;
    reception->growing_drop.line = EVERY_LINE;
}

static void carry_tap_time(struct tap_time *taps, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, taps->first_host);
    SNAPSHOT(snapshot, taps->has_many_hosts);
    SNAPSHOT(snapshot, taps->has_agreed);
    SNAPSHOT(snapshot, taps->held_count);
    int64_t *const times[] = {&taps->agreed_ns,           &taps->first_captured_ns, taps->held_ns,
                              taps->held_ns + 1,          &taps->last_captured_ns,  &taps->highest_captured_ns,
                              &taps->followed_captured_ns};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        snapshot_time_or(snapshot, times[i], TIME_NONE);
    snapshot_time(snapshot, &taps->followed_ns);
}

static void carry_time(struct receiver *receiver, struct snapshot *snapshot)
{
    struct event_time *time = &receiver->time;
    snapshot_time_or(snapshot, &time->progress_ns, TIME_NONE);
    if (time->progress_ns != TIME_NONE)
        time->watermark_ns = time->progress_ns - time->lateness_ns;
    for (size_t i = 0; i < TIME_WITNESSES; i++)
        snapshot_time_or(snapshot, &time->witnesses[i], TIME_NONE);
    snapshot_time_or(snapshot, &time->wire_ns, TIME_NONE);
    snapshot_time_or(snapshot, &time->wire_captured_ns, TIME_NONE);
    carry_tap_time(&time->taps, snapshot);
    snapshot_time_or(snapshot, &time->behind_since_ns, TIME_NONE);
    snapshot_time_or(snapshot, &time->behind_captured_ns, TIME_NONE);
    SNAPSHOT(snapshot, time->behind_count);
    snapshot_time(snapshot, &receiver->latest_ns);
    snapshot_time_or(snapshot, &receiver->next_checkpoint_ns, TIME_NONE);
    snapshot_time_or(snapshot, &receiver->reception.progress_ns, TIME_NONE);
}

static void carry_packets(struct receiver *receiver, struct snapshot *snapshot)
{
    peeler_carry(receiver->peeler, snapshot);
    stamp_reader_carry(receiver->stamps, snapshot);
}

static void carry_streams(struct receiver *receiver, struct snapshot *snapshot)
{
    struct snapshot_section around;
    for (size_t i = 0; i < receiver->options.streams->count; i++) {
        struct received_stream *stream = &receiver->streams[i];
        if (!stream_section_begin(snapshot, &around, stream->settings))
            continue;
        snapshot_time(snapshot, &stream->heard.last_ns);
        snapshot_time(snapshot, &stream->last_packet_ns);
        snapshot_end(snapshot, &around);
    }
}

/* Only a reload keeps the sources open, with their numbers and their counts of drops. */
static void carry_sources(struct receiver *receiver, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, receiver->reception.first_packet_ns);
    SNAPSHOT(snapshot, receiver->reception.last_packet_ns);
    const size_t count = snapshot_count(snapshot, MAX_SOURCES, MAX_SOURCES);
    for (struct source_clock *clock = receiver->clocks; clock < receiver->clocks + count; clock++) {
        snapshot_text(snapshot, clock->name, sizeof clock->name);
        snapshot_time(snapshot, &clock->error_ns);
        SNAPSHOT(snapshot, clock->dropped);
        snapshot_time(snapshot, &clock->dropped_steady_ns);
        snapshot_time(snapshot, &clock->blind_until_ns);
        snapshot_time_or(snapshot, &clock->checked_ns, TIME_NONE);
        snapshot_time(snapshot, &clock->checked_position_ns);
    }
}

void receiver_carry(struct receiver *receiver, struct snapshot *snapshot)
{
    static const struct {
        const char *name;
        void (*carry)(struct receiver *receiver, struct snapshot *snapshot);
        enum resumption weakest; /* after which it still holds */
    } parts[] = {{"counts", carry_counts, RESUME_RESTART},
                 {"time", carry_time, RESUME_NEXT_FILE},
                 {"packets", carry_packets, RESUME_NEXT_FILE},
                 {"streams", carry_streams, RESUME_NEXT_FILE},
                 {"sources", carry_sources, RESUME_RELOAD}};
    struct snapshot_section around;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (!snapshot_holds(snapshot, parts[i].weakest) || !snapshot_begin(snapshot, &around, "%s", parts[i].name))
            continue;
        parts[i].carry(receiver, snapshot);
        snapshot_end(snapshot, &around);
    }
}
