#include "collector/traces/perf/records.h"

#include <linux/perf_event.h>

#include "base/bytes.h"

enum { AUXTRACE_BYTES = 48, BUILD_ID_PATH_AT = 36, BUILD_ID_HAS_SIZE = 1 << 15, SAMPLE_ID_ALL_BIT = 18 };

/* The fields of AUXTRACE_INFO for Intel PT. */
enum { INFO_PMU, INFO_SHIFT, INFO_MULT, INFO_ZERO, INFO_SWITCHES = 7, INFO_SNAPSHOT };
enum { INFO_CTC_NUMERATOR = 12, INFO_CTC_DENOMINATOR, INFO_NOMINAL_RATIO = 15, INFO_FIELDS };

static char *copy_text(const uint8_t *text, size_t room)
{
    size_t length = strnlen((const char *)text, room);
    return memcpy(must_calloc(length + 1, 1), text, length);
}

void records_add_attr(struct record_reader *reader, const uint8_t *attr, const uint8_t *ids, size_t id_count)
{
    for (size_t i = 0; i < id_count; i++)
        *ARRAY_PUSH(reader->ids) = (struct event_id){load_le64(ids + 8 * i), reader->attrs.count};
    reader->ids_are_sorted = false;
    *ARRAY_PUSH(reader->attrs) = (struct perf_attr){load_le32(attr), load_le64(attr + 8), load_le64(attr + 24),
                                                    load_le64(attr + 40) >> SAMPLE_ID_ALL_BIT & 1};
}

static int by_id(const void *left, const void *right)
{
    const struct event_id *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

/* Events may lay out their trailers differently, and then each ends in its event's ID. perf's own records have 0. */
static const struct perf_attr *attr_of(struct record_reader *reader, const uint8_t *record, size_t size)
{
    if (!reader->attrs.count)
        return NULL;
    if (!(reader->attrs.items[0].sample_type & PERF_SAMPLE_IDENTIFIER) || !reader->ids.count)
        return reader->attrs.items;
    if (!reader->ids_are_sorted)
        qsort(reader->ids.items, reader->ids.count, sizeof *reader->ids.items, by_id);
    reader->ids_are_sorted = true;
    struct event_id wanted = {.id = load_le64(record + size - 8)};
    const struct event_id *found = bsearch(&wanted, reader->ids.items, reader->ids.count, sizeof wanted, by_id);
    return &reader->attrs.items[found ? found->attr : 0];
}

static struct happening read_trailer(struct record_reader *reader, const uint8_t *record, size_t size)
{
    static const uint64_t last_to_first[] = {PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_CPU,  PERF_SAMPLE_STREAM_ID,
                                             PERF_SAMPLE_ID,         PERF_SAMPLE_TIME, PERF_SAMPLE_TID};
    struct happening happening = {
        .order = reader->recording->happenings.count, .cpu = NO_ID, .pid = NO_ID, .tid = NO_ID};
    const struct perf_attr *attr = attr_of(reader, record, size);
    for (size_t i = 0; attr && attr->has_trailer && i < COUNT_OF(last_to_first) && size >= 16; i++) {
        uint64_t field = attr->sample_type & last_to_first[i];
        size -= field ? 8 : 0;
        if (field == PERF_SAMPLE_CPU) {
            happening.cpu = load_le32(record + size);
        } else if (field == PERF_SAMPLE_TIME) {
            happening.time_ns = (int64_t)load_le64(record + size);
        } else if (field == PERF_SAMPLE_TID) {
            happening.pid = load_le32(record + size);
            happening.tid = load_le32(record + size + 4);
        }
    }
    return happening;
}

static struct mapped_file *read_mapping(const uint8_t *record, size_t size)
{
    bool is_second_form = load_le32(record) == PERF_RECORD_MMAP2;
    size_t path_at = is_second_form ? 72 : 40;
    uint16_t misc = load_le16(record + 4);
    if (size <= path_at || misc & PERF_RECORD_MISC_MMAP_DATA || load_le32(record + 8) == NO_ID)
        return NULL;
    struct mapped_file *file = must_calloc(1, sizeof *file);
    *file = (struct mapped_file){load_le64(record + 16), load_le64(record + 24), load_le64(record + 32),
                                 .path = copy_text(record + path_at, size - path_at)};
    if (is_second_form && misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
        file->id = build_id_from_bytes(record + 44, record[40]);
    return file;
}

/* False for a record that says nothing about the trace. */
static bool read_happening(struct happening *happening, const uint8_t *record, size_t size)
{
    uint32_t type = load_le32(record);
    uint16_t misc = load_le16(record + 4);
    if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE) {
        happening->kind = misc & PERF_RECORD_MISC_SWITCH_OUT ? SWITCHED_OUT : SWITCHED_IN;
        return true;
    }
    if (type == PERF_RECORD_AUX && size >= 32) {
        happening->kind = BUFFER_FILLED;
        happening->position = load_le64(record + 8) + load_le64(record + 16);
        return load_le64(record + 24) & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL);
    }
    if (size < 16)
        return false;
    happening->pid = load_le32(record + 8);
    happening->tid = load_le32(record + 12);
    if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) {
        happening->kind = MAPPED;
        happening->file = read_mapping(record, size);
        return happening->file;
    }
    if (type == PERF_RECORD_COMM) {
        happening->kind = misc & PERF_RECORD_MISC_COMM_EXEC ? EXECUTED : NAMED;
        happening->name = copy_text(record + 16, size - 16);
        return true;
    }
    if (type == PERF_RECORD_FORK && size >= 24) {
        happening->kind = FORKED;
        happening->tid = load_le32(record + 16);
        /* perf makes one up for each process that was running already, and lists its mappings afterwards. */
        happening->parent.pid = misc & PERF_RECORD_MISC_FORK_EXEC ? NO_ID : load_le32(record + 12);
        happening->parent.tid = load_le32(record + 20);
        return true;
    }
    happening->kind = SWITCHED_IN;
    return type == PERF_RECORD_ITRACE_START;
}

static void add_build(struct recording *recording, const uint8_t *record, size_t size)
{
    if (size <= BUILD_ID_PATH_AT)
        return;
    size_t length = load_le16(record + 4) & BUILD_ID_HAS_SIZE ? record[12 + BUILD_ID_BYTES] : BUILD_ID_BYTES;
    *ARRAY_PUSH(recording->builds) = (struct listed_build){
        copy_text(record + BUILD_ID_PATH_AT, size - BUILD_ID_PATH_AT), build_id_from_bytes(record + 12, length)};
}

static void read_cpu(struct pt_setup *setup, const uint8_t *data, size_t size)
{
    char *text = copy_text(data, size), *at = strchr(text, ',');
    unsigned *parts[] = {&setup->family, &setup->model, &setup->stepping};
    for (size_t i = 0; i < COUNT_OF(parts) && at && *at == ','; i++)
        *parts[i] = strtoul(at + 1, &at, 10);
    free(text);
}

static int refuse_compression(struct error *err)
{
    return error_set(err, "compressed recordings (perf record -z) are not supported; record without -z");
}

int records_add_feature(struct record_reader *reader, uint64_t feature, const uint8_t *data, size_t size,
                        struct error *err)
{
    if (feature == FEATURE_FOLDER)
        return error_set(err, "recordings in several files (perf record --threads) are not supported");
    if (feature == FEATURE_COMPRESSED && size >= 8 && load_le32(data + 4))
        return refuse_compression(err);
    if (feature == FEATURE_CPUID && size > 4)
        read_cpu(&reader->recording->setup, data + 4, size - 4);
    while (feature == FEATURE_BUILD_ID && size > BUILD_ID_PATH_AT) {
        size_t step = load_le16(data + 6);
        if (step <= BUILD_ID_PATH_AT || step > size)
            return error_set(err, "its list of build IDs is damaged");
        add_build(reader->recording, data, step);
        data += step;
        size -= step;
    }
    return 0;
}

static int read_trace_info(struct record_reader *reader, const uint8_t *record, size_t size, struct error *err)
{
    static const char *const kinds[] = {
        "an unknown kind of", "Intel PT", "Intel BTS", "Arm CoreSight", "Arm SPE", "s390", "HiSilicon PTT"};
    uint32_t kind = size >= 16 ? load_le32(record + 8) : 0;
    if (kind != 1)
        return error_set(err, "it holds %s trace data, and only Intel PT is supported",
                         kinds[kind < COUNT_OF(kinds) ? kind : 0]);
    uint64_t info[INFO_FIELDS] = {0};
    for (size_t i = 0; i < INFO_FIELDS && 24 + 8 * i <= size; i++)
        info[i] = load_le64(record + 16 + 8 * i);
    if (info[INFO_SHIFT] > 63)
        return error_set(err, "its description of the clock is damaged");
    struct pt_setup *setup = &reader->recording->setup;
    setup->time_shift = info[INFO_SHIFT];
    setup->time_mult = info[INFO_MULT];
    setup->time_zero = info[INFO_ZERO];
    setup->switches = info[INFO_SWITCHES];
    setup->is_snapshot = info[INFO_SNAPSHOT];
    setup->tsc_per_ctc_numerator = info[INFO_CTC_NUMERATOR];
    setup->tsc_per_ctc_denominator = info[INFO_CTC_DENOMINATOR];
    setup->nominal_ratio = info[INFO_NOMINAL_RATIO];
    reader->pt_type = info[INFO_PMU];
    reader->has_pt = true;
    return 0;
}

static int add_piece(struct recording *recording, const uint8_t *record, uint64_t file_offset, struct error *err)
{
    uint32_t index = load_le32(record + 32);
    size_t at = 0;
    while (at < recording->streams.count && recording->streams.items[at].index != index)
        at++;
    if (at == MAX_STREAMS)
        return error_set(err, "it has more than %d trace buffers", MAX_STREAMS);
    if (at == recording->streams.count)
        *ARRAY_PUSH(recording->streams) =
            (struct trace_stream){.index = index, .tid = load_le32(record + 36), .cpu = load_le32(record + 40)};
    *ARRAY_PUSH(recording->streams.items[at].pieces) =
        (struct trace_piece){file_offset, load_le64(record + 8), load_le64(record + 16), load_le64(record + 24)};
    return 0;
}

static void add_piped_attr(struct record_reader *reader, const uint8_t *attr, size_t size)
{
    size_t attr_size = size >= SHORTEST_ATTR ? load_le32(attr + 4) : 0;
    if (attr_size >= SHORTEST_ATTR && attr_size <= size)
        records_add_attr(reader, attr, attr + attr_size, (size - attr_size) / 8);
}

int records_add(struct record_reader *reader, const uint8_t *record, size_t size, uint64_t end_offset,
                struct error *err)
{
    struct recording *recording = reader->recording;
    uint32_t type = load_le32(record);
    if (type < COUNTED_RECORD_TYPES)
        recording->records[type]++;
    if (type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2)
        return refuse_compression(err);
    if (type == RECORD_AUXTRACE_INFO)
        return read_trace_info(reader, record, size, err);
    if (type == RECORD_AUXTRACE && size >= AUXTRACE_BYTES)
        return add_piece(recording, record, end_offset, err);
    if (type == RECORD_FEATURE && size >= 16)
        return records_add_feature(reader, load_le64(record + 8), record + 16, size - 16, err);
    if (type == RECORD_ATTR) {
        add_piped_attr(reader, record + RECORD_HEADER_BYTES, size - RECORD_HEADER_BYTES);
    } else if (type == RECORD_BUILD_ID) {
        add_build(recording, record, size);
    } else if (type == PERF_RECORD_LOST && size >= 24) {
        recording->lost_records += load_le64(record + 16);
    } else if (type < RECORD_ATTR && type != PERF_RECORD_SAMPLE) {
        struct happening happening = read_trailer(reader, record, size);
        if (read_happening(&happening, record, size))
            *ARRAY_PUSH(recording->happenings) = happening;
    }
    return 0;
}

uint64_t record_payload_size(const uint8_t *record, size_t size)
{
    uint32_t type = load_le32(record);
    if (type == RECORD_AUXTRACE && size >= AUXTRACE_BYTES)
        return load_le64(record + 8);
    return type == RECORD_TRACING_DATA && size >= 12 ? load_le32(record + 8) : 0;
}
