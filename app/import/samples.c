#include "app/import/samples.h"

#include <xxhash.h>

#include "base/clock.h"
#include "base/snapshot.h"

#define SPACING_NS (100 * NS_PER_MS)
/* Packets are never this far out of order, so a time further ahead than this was wild. */
#define LEAP_NS (10 * NS_PER_S)

/* A long file's samples thin out: each further so many are one more packet apart. */
enum { SAMPLES_PER_STEP = 4096 };

void packet_tally_add(struct packet_tally *tally, const struct packet *packet)
{
    const uint64_t hash = XXH3_64bits_withSeed(packet->data, packet->length, (uint64_t)packet->time_ns) >> 16;
    const bool is_timed = packet->time_ns > 0 && packet->time_ns < TIME_LIMIT;
    const int64_t time_ns = is_timed ? packet->time_ns : tally->latest.time_ns;
    tally->latest = (struct packet_sample){tally->count++, time_ns, hash, tally->latest.sum + (uint32_t)hash};
    tally->first_ns = tally->first_ns ? min_ns(tally->first_ns, time_ns + LEAP_NS) : time_ns;
    if (time_ns > tally->last_ns || time_ns < tally->last_ns - LEAP_NS)
        tally->last_ns = time_ns;
}

void samples_take(sample_list *samples, const struct packet_tally *tally)
{
    const struct packet_sample last = samples->count ? samples->items[samples->count - 1] : tally->latest;
    if (!samples->count || (llabs(tally->latest.time_ns - last.time_ns) >= SPACING_NS &&
                            tally->latest.number - last.number > samples->count / SAMPLES_PER_STEP))
        *ARRAY_PUSH(*samples) = tally->latest;
}

void samples_pack(sample_list *samples, const struct packet_tally *tally, struct buffer *packed)
{
    if (samples->items[samples->count - 1].number != tally->latest.number)
        *ARRAY_PUSH(*samples) = tally->latest;
    struct snapshot snapshot = {0};
    struct packet_sample before = {0};
    for (size_t i = 0; i < samples->count; before = samples->items[i++]) {
        snapshot_number(&snapshot, (int64_t)(samples->items[i].number - before.number));
        snapshot_number(&snapshot, samples->items[i].time_ns - before.time_ns);
        SNAPSHOT(&snapshot, samples->items[i].hash);
        SNAPSHOT(&snapshot, samples->items[i].sum);
    }
    snapshot_pack(&snapshot, packed);
    snapshot_free(&snapshot);
}

int samples_unpack(sample_list *samples, const struct buffer *packed, struct error *err)
{
    struct snapshot snapshot = {0};
    if (snapshot_unpack(&snapshot, packed->data, packed->length, err))
        return error_prefix(err, "cannot read the record of an earlier import");
    snapshot_rewind(&snapshot, RESUME_NEXT_FILE);
    for (struct packet_sample sample = {0}; snapshot_has_more(&snapshot);) {
        sample.number += (uint64_t)snapshot_number(&snapshot, 0);
        sample.time_ns += snapshot_number(&snapshot, 0);
        SNAPSHOT(&snapshot, sample.hash);
        SNAPSHOT(&snapshot, sample.sum);
        *ARRAY_PUSH(*samples) = sample;
    }
    snapshot_free(&snapshot);
    return samples->count ? 0 : error_set(err, "the record of an earlier import is empty");
}
