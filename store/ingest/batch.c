#include "store/ingest/batch.h"

#include <string.h>
#include <xxhash.h>

#include "base/bytes.h"
#include "store/values/value_rows.h"

static const char magic[8] = "HOPSPOOL";

enum {
    AT_VERSION = 8,
    AT_FLAGS = 12,
    AT_RUN = 16,
    AT_NUMBER = 24,
    AT_JOURNEYS = 32,
    AT_RECORDS_LENGTH = 40,
    AT_NOTES_LENGTH = 48,
    AT_BODY_CHECKSUM = 56,
    AT_HEADER_CHECKSUM = 64, /* every version keeps this, the magic and the version where they are */
};

enum { AT_TABLE = 0, AT_LENGTH = 4, AT_SECOND = 8, AT_RECORD_JOURNEYS = 24, AT_RECORD_HOPS = 28 };

static const struct {
    const char *name, *columns;
} tables[TABLES] = {
    [TABLE_CHUNKS_V1] = {"chunks", "(time, path_id, part, first_ns, last_ns, count, width, id_width, appliance, lowest,"
                                   " highest, statuses, reasons, first_own_steps, origins, errors, coarse, id_keys,"
                                   " variants, starts, offsets, ids, id_texts, groups, corrections)"},
    [TABLE_HISTOGRAMS] = {"second_histograms",
                          "(time, path_id, part, group_id, count, min_ns, max_ns, sum_ns, error_ns,"
                          " hop, grouped, coarse, appliance, quantiles, buckets, counts)"},
    [TABLE_UNROLLED] = {"unrolled", "(time, path_id, part)"},
    [TABLE_FEEDS] = {"feed_seconds", "(time, appliance, stream, stale, counters, lines, peaks)"},
    [TABLE_CLOCKS] = {"clock_seconds", "(time, time_ns, low_ns, high_ns, correction_ns, fault, appliance, host)"},
    [TABLE_CLOCK_ERRORS] = {"clock_seconds", "(time, time_ns, appliance, errors)"},
    [TABLE_INCIDENTS_V1] = {"incidents",
                            "(time, begin_ns, end_ns, filled_ns, first, count, appliance, kind, stream, line)"},
    [TABLE_CHANNELS] = {"channel_changes",
                        "(time, run, span, line_number, appliance, stream, line, channels, packets, gaps, missing,"
                        " messages, copies, filled_gaps, restarts, resends, stale_periods, own_missing, last_ns,"
                        " addresses, first, lead_counts, lead_sums, lead_mins, lead_maxes)"},
    [TABLE_INCIDENTS] = {"incidents", "(time, begin_ns, end_ns, filled_ns, first, count, appliance, kind, stream, line,"
                                      " channel, incidents)"},
    [TABLE_CHUNKS] = {"chunks", "(time, path_id, part, first_ns, last_ns, count, width, id_width, appliance, lowest,"
                                " highest, statuses, reasons, first_own_steps, origins, errors, coarse, id_keys,"
                                " variants, starts, offsets, ids, id_texts, groups, corrections, variant_numbers,"
                                " value_texts, value_places, hop_counts,"
                                " field_texts, field_places, field_sieve, keyed_by_parts)"},
    [TABLE_VALUES] = {"second_histograms", VALUE_ROW_COLUMNS},
    [TABLE_ORDERS] = {"order_parts",
                      "(time, appliance, order_key, version, run, batch, first_ns, last_ns, answered_ns, first_fill_ns,"
                      " ended_ns, quantity, price, filled, average_price, fills, replaces, was_sent, outcome, unseen,"
                      " stream, session, first_id, last_id, venue_id, symbol, side, parent, reason, ids, history)"},
};

const char *table_name(enum table table)
{
    return tables[table].name;
}

const char *table_columns(enum table table)
{
    return tables[table].columns;
}

struct owner_columns table_owner_columns(enum table table)
{
    static const struct owner_columns columns[TABLES] = {
        [TABLE_CHUNKS_V1] = {9, 2}, [TABLE_HISTOGRAMS] = {13, 2}, [TABLE_UNROLLED] = {0, 2},  [TABLE_FEEDS] = {2},
        [TABLE_CLOCKS] = {7},       [TABLE_INCIDENTS_V1] = {7},   [TABLE_CHANNELS] = {5},     [TABLE_INCIDENTS] = {7},
        [TABLE_CHUNKS] = {9, 2},    [TABLE_VALUES] = {6, 2},      [TABLE_CLOCK_ERRORS] = {3}, [TABLE_ORDERS] = {2},
    };
    return columns[table];
}

static uint64_t body_checksum(const struct buffer *bytes)
{
    return XXH3_64bits(bytes->data + BATCH_HEADER_BYTES, bytes->length - BATCH_HEADER_BYTES);
}

void batch_write_header(struct buffer *bytes, const struct batch_header *header)
{
    uint8_t *out = bytes->data;
    memcpy(out, magic, sizeof magic);
    store_le32(out + AT_VERSION, header->version);
    store_le32(out + AT_FLAGS, header->from_capture);
    store_le64(out + AT_RUN, header->run);
    store_le64(out + AT_NUMBER, header->number);
    store_le64(out + AT_JOURNEYS, header->journeys);
    store_le64(out + AT_RECORDS_LENGTH, header->records_length);
    store_le64(out + AT_NOTES_LENGTH, header->notes_length);
    store_le64(out + AT_BODY_CHECKSUM, body_checksum(bytes));
    store_le64(out + AT_HEADER_CHECKSUM, XXH3_64bits(out, AT_HEADER_CHECKSUM));
}

enum batch_state batch_read_header(const uint8_t *bytes, size_t length, struct batch_header *header)
{
    if (length < BATCH_HEADER_BYTES || memcmp(bytes, magic, sizeof magic) != 0 ||
        load_le64(bytes + AT_HEADER_CHECKSUM) != XXH3_64bits(bytes, AT_HEADER_CHECKSUM))
        return BATCH_DAMAGED;
    *header = (struct batch_header){
        .version = load_le32(bytes + AT_VERSION),
        .from_capture = load_le32(bytes + AT_FLAGS) & 1,
        .run = load_le64(bytes + AT_RUN),
        .number = load_le64(bytes + AT_NUMBER),
        .journeys = load_le64(bytes + AT_JOURNEYS),
        .records_length = load_le64(bytes + AT_RECORDS_LENGTH),
        .notes_length = load_le64(bytes + AT_NOTES_LENGTH),
    };
    return header->version > BATCH_VERSION ? BATCH_NEWER : BATCH_SOUND;
}

bool batch_is_whole(const struct buffer *bytes, const struct batch_header *header)
{
    return header->notes_length && header->records_length < bytes->length && header->notes_length < bytes->length &&
           bytes->length == BATCH_HEADER_BYTES + header->records_length + header->notes_length &&
           load_le64(bytes->data + AT_BODY_CHECKSUM) == body_checksum(bytes) && !bytes->data[bytes->length - 1];
}

const char *batch_notes(const struct buffer *bytes, const struct batch_header *header)
{
    return (const char *)bytes->data + BATCH_HEADER_BYTES + header->records_length;
}

void batch_write_record_head(uint8_t *head, const struct record *record)
{
    memset(head, 0, RECORD_HEAD_BYTES);
    store_le32(head + AT_TABLE, record->table);
    store_le32(head + AT_LENGTH, record->length);
    store_le64(head + AT_SECOND, record->second);
    store_le32(head + AT_RECORD_JOURNEYS, record->journeys);
    store_le32(head + AT_RECORD_HOPS, record->hops);
}

bool batch_next_record(const struct buffer *bytes, const struct batch_header *header, size_t *position,
                       struct record *record)
{
    if (*position + RECORD_HEAD_BYTES > header->records_length)
        return false;
    const uint8_t *head = bytes->data + BATCH_HEADER_BYTES + *position;
    *record = (struct record){
        .table = load_le32(head + AT_TABLE),
        .second = (int64_t)load_le64(head + AT_SECOND),
        .journeys = load_le32(head + AT_RECORD_JOURNEYS),
        .hops = load_le32(head + AT_RECORD_HOPS),
        .rows = head + RECORD_HEAD_BYTES,
        .length = load_le32(head + AT_LENGTH),
    };
    *position += RECORD_HEAD_BYTES + record->length;
    return record->table < TABLES && *position <= header->records_length;
}
