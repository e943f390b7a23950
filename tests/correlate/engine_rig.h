/* An engine with three paths over tap marks, and the datagrams of three processes that each mark one step. */
#pragma once

#include <stdio.h>

#include "correlate/engine.h"
#include "tap/datagram.h"
#include "tests/support/unit.h"

enum { PROCESSES = 3, MARKS_A_DATAGRAM = 20, FRAME_ROOM = 1024 };

#define FIRST_NS (INT64_C(1790000000) * NS_PER_S)
#define MARK_GAP_NS (10 * NS_PER_US)

struct rig {
    struct node *root;
    struct stream_list streams;
    struct path_list paths;
    struct engine *engine;
    uint64_t journey_digest, intervals, incidents[INCIDENT_KINDS];
    struct health totals;
    void *totals_room;
};

/* The digest does not depend on the order of the journeys. */
static inline void rig_take_journeys(void *context, const struct journey_batch *batch)
{
    struct rig *rig = context;
    for (size_t row = 0; row < batch->count; row++) {
        uint64_t digest = batch->path_index + 8 * batch->journeys[row].status + 64 * batch->journeys[row].reason;
        for (size_t step = 0; step < batch->path->step_count; step++)
            digest = random_next(&digest) + (uint64_t)journey_times(batch, row)[step];
        rig->journey_digest += random_next(&digest);
    }
}

static inline void rig_take_interval(void *context, const struct interval *interval __attribute__((unused)))
{
    ((struct rig *)context)->intervals++;
}

static inline void rig_take_incident(void *context, const struct incident *incident)
{
    ((struct rig *)context)->incidents[incident->kind]++;
}

static inline void rig_take_health(void *context, const struct health *health,
                                   int64_t settled_ns __attribute__((unused)))
{
    struct rig *rig = context;
    rig->totals_room = must_realloc(rig->totals_room, health_copy_bytes(health), 1);
    rig->totals = health_copy(health, rig->totals_room);
}

static inline struct rig *rig_create(size_t receivers, size_t shards)
{
    static const char config[] = "streams: [{name: app, protocol: tap}]\n"
                                 "paths:\n"
                                 "  - name: whole\n"
                                 "    timeout: 5ms\n"
                                 "    by: process\n"
                                 "    steps:\n"
                                 "      - &a {name: a, stream: app, type: a, id: id}\n"
                                 "      - &b {name: b, stream: app, type: b, id: id}\n"
                                 "      - &c {name: c, stream: app, type: c, id: id}\n"
                                 "  - {name: head, timeout: 1ms, steps: [*a, *b]}\n"
                                 "  - {name: tail, timeout: 9ms, steps: [*b, *c]}\n";
    struct rig *rig = must_calloc(1, sizeof *rig);
    struct error err;
    rig->root = document_parse("rig", config, sizeof config - 1, &err);
    assert_non_null(rig->root);
    assert_int_equal(stream_list_read(rig->root, &rig->streams, &err) || path_list_read(rig->root, &rig->paths, &err),
                     0);
    struct results_sink sink = {rig, rig_take_journeys, rig_take_interval, rig_take_incident, rig_take_health};
    rig->engine = engine_create(
        &(struct engine_options){&rig->streams, &rig->paths, 100 * NS_PER_MS, &sink, 1, receivers, receivers, shards},
        &err);
    assert_non_null(rig->engine);
    return rig;
}

static inline void rig_free(struct rig *rig)
{
    engine_free(rig->engine);
    stream_list_free(&rig->streams);
    document_free(rig->root);
    free(rig->totals_room);
    free(rig);
}

/* Returns the record's body, which is zeroed. */
static inline uint8_t *add_record(uint8_t **end, uint8_t kind, size_t body_bytes)
{
    uint8_t *record = *end;
    record[TAP_RECORD_KIND_AT] = kind;
    store_le16(record + TAP_RECORD_LENGTH_AT, TAP_RECORD_HEADER_BYTES + body_bytes);
    *end += TAP_RECORD_HEADER_BYTES + body_bytes;
    return record + TAP_RECORD_HEADER_BYTES;
}

/* A process's datagram with that number, as a raw IP packet in `frame`. */
static inline struct packet rig_datagram(uint8_t frame[FRAME_ROOM], unsigned process, uint64_t number)
{
    memset(frame, 0, FRAME_ROOM);
    uint8_t *datagram = frame + IPV4_BYTES + UDP_BYTES, *end = datagram + TAP_HEADER_BYTES;
    memcpy(datagram, TAP_MAGIC "\1\0\30", TAP_MAGIC_BYTES + 4);
    store_le64(datagram + TAP_RUN_AT, process + 1);
    store_le64(datagram + TAP_SEQUENCE_AT, number);
    memcpy(add_record(&end, TAP_RECORD_SENDER, 13) + 8, (uint8_t[]){1, 'h', 1, 'p' + process}, 4);
    memcpy(add_record(&end, TAP_RECORD_POINT, 7) + 4, (uint8_t[]){1, 'a' + process}, 2);
    int64_t time_ns = 0;
    for (uint64_t id = number * MARKS_A_DATAGRAM; id < (number + 1) * MARKS_A_DATAGRAM; id++) {
        uint64_t seed = id * PROCESSES + process;
        time_ns = FIRST_NS + (int64_t)id * MARK_GAP_NS + process * (int64_t)random_below(&seed, 3000);
        uint8_t *mark = add_record(&end, TAP_RECORD_MARK, 20);
        store_le64(mark + 4, time_ns);
        store_le64(mark + 12, id);
    }
    frame[0] = 0x45;
    frame[9] = IPPROTO_UDP;
    store_be16(frame + 2, end - frame);
    store_be16(frame + IPV4_BYTES + 4, end - frame - IPV4_BYTES);
    return (struct packet){frame, time_ns, end - frame, end - frame, LINK_RAW};
}
