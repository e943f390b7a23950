/* The records of a perf.data file, one at a time. See perf_event_open(2). */
#pragma once

#include "collector/traces/perf/recording.h"

/* The records that perf itself adds to the kernel's. */
enum {
    RECORD_ATTR = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_AUXTRACE_INFO = 70,
    RECORD_AUXTRACE = 71,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
};

enum { FEATURE_BUILD_ID = 2, FEATURE_CPUID = 9, FEATURE_FOLDER = 24, FEATURE_COMPRESSED = 27 };
enum { RECORD_HEADER_BYTES = 8, SHORTEST_ATTR = 64 };

struct perf_attr {
    uint32_t type;
    uint64_t config, sample_type;
    bool has_trailer;
};

struct event_id {
    uint64_t id;
    size_t attr;
};

struct record_reader {
    struct recording *recording;
    ARRAY_OF(struct perf_attr) attrs;
    ARRAY_OF(struct event_id) ids;
    bool ids_are_sorted, has_pt;
    uint32_t pt_type;
};

/* `attr` has at least SHORTEST_ATTR bytes. */
void records_add_attr(struct record_reader *reader, const uint8_t *attr, const uint8_t *ids, size_t id_count);
int records_add_feature(struct record_reader *reader, uint64_t feature, const uint8_t *data, size_t size,
                        struct error *err);
/* `record` includes its header, and ends at `end_offset` in the file. */
int records_add(struct record_reader *reader, const uint8_t *record, size_t size, uint64_t end_offset,
                struct error *err);
/* How many bytes follow a record without being counted in its size. */
uint64_t record_payload_size(const uint8_t *record, size_t size);
