#include "collector/decode/tap_codec.h"

#include <stdio.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "collector/decode/tap_state.h"

/* An origin is added to its table again this often, which keeps its index from going to another. */
#define ORIGIN_LEASE_NS NS_PER_S

/* Reads one record. After a read past its end, `at` is NULL and every read gives nothing. */
struct cursor {
    const uint8_t *at, *end;
};

static inline const uint8_t *take(struct cursor *cursor, size_t length)
{
    static const uint8_t nothing[8];
    if (!cursor->at || (size_t)(cursor->end - cursor->at) < length) {
        cursor->at = NULL;
        return nothing;
    }
    cursor->at += length;
    return cursor->at - length;
}

static inline struct value take_text(struct cursor *cursor)
{
    size_t length = *take(cursor, 1);
    const uint8_t *bytes = take(cursor, length);
    return value_text(bytes, cursor->at ? length : 0);
}

static int64_t host_offset(const struct stream_list *streams, const struct value *host)
{
    for (size_t i = 0; i < streams->host_count; i++) {
        struct value name = value_text(streams->hosts[i].name, strlen(streams->hosts[i].name));
        if (same_text(&name, host))
            return streams->hosts[i].offset_ns;
    }
    return 0;
}

static void learn_origin(struct tap_codec *tap, const struct section *section, int64_t error_ns, uint8_t flags,
                         struct known_origin *known)
{
    struct origin origin = {.software = true, .coarse = flags & TAP_SENDER_COARSE, .error_ns = error_ns};
    origin.offset_ns = known->offset_ns = tap->stream->offset_ns + host_offset(tap->streams, &section->host);
    origin_set_name(origin.clock, &section->host);
    origin_set_name(origin.host, &section->host);
    origin_set_name(origin.process, &section->process);
    origin_set_name(origin.build, &section->build);
    origin_set_name(origin.thread, &section->thread);
    if (flags & TAP_SENDER_CLOCK_THREADS) {
        char clock[2 * NAME_BYTES];
        struct value name = value_text(clock, snprintf(clock, sizeof clock, "%s.%s", origin.host, origin.thread));
        origin_set_name(origin.clock, &name);
    }
    known->added_ns = tap->now_ns;
    known->until_ns = tap->now_ns + ORIGIN_LEASE_NS;
    known->origin = origin_table_add(tap->origins, &origin, known->until_ns);
}

static uint64_t hash_value(const struct value *value, uint64_t seed)
{
    return value->kind == VALUE_TEXT ? XXH3_64bits_withSeed(value->text.bytes, value->text.length, seed)
                                     : seed + value->number;
}

static void settle_origin(struct tap_codec *tap, struct section *section, struct tap_report *report)
{
    int64_t error_ns = report->clock_error_ns == ERROR_UNKNOWN ? tap->stream->clock_error_ns
                                                               : origin_round_error(report->clock_error_ns);
    uint8_t flags = report->sender_flags & (TAP_SENDER_COARSE | TAP_SENDER_CLOCK_THREADS);
    uint64_t hash = hash_value(&section->thread,
                               section->names_hash + ((uint64_t)error_ns << 8 | flags) * UINT64_C(0x9E3779B97F4A7C15));
    struct known_origin *known = &tap->known[hash % KNOWN_ORIGINS];
    if (UNLIKELY(known->hash != hash || llabs(tap->now_ns - known->added_ns) > ORIGIN_LEASE_NS)) {
        known->hash = hash;
        learn_origin(tap, section, error_ns, flags, known);
    }
    report->origin = known->origin;
    section->offset_ns = known->offset_ns;
    section->known = known;
}

/* A section that has neither a thread nor marks is taken over by the next. */
static void begin_section(struct tap_codec *tap, const uint8_t *start)
{
    const struct tap_report *last = &tap->reports.items[tap->reports.count - 1];
    if (LIKELY(!last->has_thread && last->first_ns == TIME_NONE))
        return;
    struct tap_report report = *last;
    struct section section = tap->sections.items[tap->sections.count - 1];
    report.first_ns = report.last_ns = TIME_NONE;
    report.has_thread = false;
    section.start = start;
    section.offset_ns = TIME_NONE;
    *ARRAY_PUSH(tap->reports) = report;
    *ARRAY_PUSH(tap->sections) = section;
}

static bool read_sender_or_thread(struct tap_codec *tap, const uint8_t *record, struct cursor body)
{
    begin_section(tap, record);
    struct tap_report *report = &tap->reports.items[tap->reports.count - 1];
    struct section *section = &tap->sections.items[tap->sections.count - 1];
    section->offset_ns = TIME_NONE;
    if (record[TAP_RECORD_KIND_AT] == TAP_RECORD_SENDER) {
        report->sender_flags = record[TAP_RECORD_FLAGS_AT];
        report->pid = load_le32(take(&body, 4));
        uint32_t error_ns = load_le32(take(&body, 4));
        report->clock_error_ns = error_ns == TAP_CLOCK_ERROR_UNKNOWN || !body.at ? ERROR_UNKNOWN : error_ns;
        const uint8_t *names = body.at;
        section->host = take_text(&body);
        section->process = take_text(&body);
        section->build = take_text(&body);
        section->names_hash = body.at ? XXH3_64bits(names, body.at - names) : 0;
        if (body.at && body.end - body.at >= 8)
            tap->sent = load_le64(body.at);
    } else {
        report->tid = load_le32(take(&body, 4));
        report->dropped = load_le64(take(&body, 8));
        section->thread = take_text(&body);
        if (!section->thread.text.length)
            section->thread = value_unsigned(report->tid);
        report->has_thread = body.at != NULL;
        const bool has_times = body.at && body.end - body.at >= 4 + 8 + 8; /* after a probe's cost */
        report->dropped_from_ns = has_times ? load_le64(body.at + 4) % TIME_LIMIT : 0;
        report->dropped_until_ns = has_times ? load_le64(body.at + 4 + 8) % TIME_LIMIT : 0;
    }
    return body.at != NULL;
}

static enum malformation read_point(struct tap_codec *tap, struct cursor body)
{
    struct point point = {.number = load_le32(take(&body, 4)), .name = body.at};
    struct value name = take_text(&body);
    point.field_count = *take(&body, 1);
    for (unsigned i = 0; i < point.field_count; i++) {
        uint8_t type = *take(&body, 1);
        take_text(&body);
        if (body.at && (type < TAP_FIELD_I64 || type > TAP_FIELD_TEXT))
            return MALFORMED_HEADER;
    }
    if (!body.at)
        return MALFORMED_LENGTH;
    for (size_t i = 0; i < tap->types.count && !point.type; i++)
        point.type = same_text(&name, &tap->types.items[i]) ? i + 1 : 0;
    tap->point_hints[point.number % POINT_HINTS] = tap->point_count;
    tap->points[tap->point_count++] = point;
    return WELL_FORMED;
}

static inline const struct point *find_point(const struct tap_codec *tap, uint32_t number)
{
    uint32_t hint = tap->point_hints[number % POINT_HINTS];
    if (LIKELY(hint < tap->point_count && tap->points[hint].number == number))
        return &tap->points[hint];
    for (uint32_t i = tap->point_count; i-- > 0;)
        if (tap->points[i].number == number)
            return &tap->points[i];
    return NULL;
}

static bool is_whole_mark(const uint8_t *record, size_t length, const struct point *point)
{
    size_t at = mark_fields_at(record, length);
    const uint8_t *declaration = first_declaration(point);
    for (unsigned i = 0; i < point->field_count; i++, declaration = next_declaration(declaration))
        at = skip_value(record, length, at, *declaration == TAP_FIELD_TEXT);
    return at <= length;
}

/* Reads the marks that are like the one before `message`, which is plain, in all but time and ID. Returns their end. */
static inline struct message *repeat_mark(struct message *message, const uint8_t *end, int64_t offset_ns)
{
    const uint8_t *record = message[-1].data;
    const void *point = message[-1].context;
    const struct unit *unit = message[-1].unit;
    const size_t length = message[-1].length;
    const uint64_t head = load_le64(record), tail = load_le64(&message[-1].length);
    _Static_assert(offsetof(struct message, length) + sizeof tail == sizeof *message, "the tail is its last members");
    for (record += length, end -= length; record <= end && load_le64(record) == head; record += length, message++) {
        uint64_t stamped = load_le64(record + MARK_TIME_AT), time_ns = stamped + (uint64_t)offset_ns;
        if (UNLIKELY((stamped | time_ns) >= TIME_LIMIT))
            break;
        message->data = record;
        message->context = point;
        message->unit = unit;
        message->numeric_id = load_le64(record + MARK_ID_AT);
        message->time_ns = (int64_t)time_ns;
        store_le64(&message->length, tail);
    }
    return message;
}

/* Reads the marks that follow each other from `record`, and returns where they end. */
static const uint8_t *read_marks(struct tap_codec *tap, struct unit *unit, const uint8_t *record, const uint8_t *end)
{
    struct tap_report *report = &tap->reports.items[tap->reports.count - 1];
    struct section *section = &tap->sections.items[tap->sections.count - 1];
    if (section->offset_ns == TIME_NONE)
        settle_origin(tap, section, report);
    const int64_t offset_ns = section->offset_ns;
    const uint16_t origin = report->origin;
    struct message *first = unit->messages + unit->count, *message = first;
    for (size_t length; end - record >= TAP_RECORD_HEADER_BYTES && *record == TAP_RECORD_MARK; record += length) {
        length = load_le16(record + TAP_RECORD_LENGTH_AT);
        if (UNLIKELY(length <= MARK_ID_AT || length > (size_t)(end - record)))
            break;
        uint8_t flags = record[TAP_RECORD_FLAGS_AT];
        const struct point *point = find_point(tap, load_le32(record + TAP_RECORD_HEADER_BYTES));
        if (UNLIKELY(!point || ((flags | point->field_count || length < MARK_ID_AT + 8) &&
                                !is_whole_mark(record, length, point)))) {
            unit->malformed = point ? MALFORMED_LENGTH : MALFORMED_HEADER;
            continue;
        }
        uint64_t stamped = load_le64(record + MARK_TIME_AT), time_ns = stamped + (uint64_t)offset_ns;
        if (UNLIKELY((stamped | time_ns) >= TIME_LIMIT)) {
            tap->bad_times++;
            continue;
        }
        bool numeric = !(flags & TAP_MARK_TEXT_ID);
        message->data = record;
        message->context = point;
        message->unit = unit;
        message->numeric_id = numeric ? load_le64(record + MARK_ID_AT) : 0;
        message->time_ns = (int64_t)time_ns;
        message->length = length;
        message->origin = origin;
        message->type = point->type;
        message++->flags = numeric ? MESSAGE_HAS_NUMERIC_ID : 0;
        if (!(flags | point->field_count)) {
            message = repeat_mark(message, end, offset_ns);
            record = message[-1].data;
        }
    }
    if (message > first) {
        report->first_ns = report->first_ns == TIME_NONE ? first->time_ns : report->first_ns;
        report->last_ns = message[-1].time_ns;
        /* Marks from a clock that runs ahead wait for that long. */
        if (UNLIKELY(report->last_ns > section->known->until_ns))
            origin_table_extend(tap->origins, origin, section->known->until_ns = report->last_ns + ORIGIN_LEASE_NS);
    }
    unit->count = message - unit->messages;
    return record;
}

static inline bool is_of_call_tree(const uint8_t *record)
{
    return record[TAP_RECORD_KIND_AT] >= TAP_RECORD_ENTER && record[TAP_RECORD_KIND_AT] <= TAP_RECORD_MODULE;
}

/* Passes the whole records of call trees from `record` on, which are most of a traced program's. */
static inline const uint8_t *skip_calls(const uint8_t *record, const uint8_t *end)
{
    const uint8_t *last = record;
    for (end -= TAP_RECORD_HEADER_BYTES; record <= end && is_of_call_tree(record);) {
        const size_t length = load_le16(record + TAP_RECORD_LENGTH_AT);
        if (UNLIKELY(length < TAP_RECORD_HEADER_BYTES))
            break;
        last = record;
        record += length;
    }
    return record > end + TAP_RECORD_HEADER_BYTES ? last : record;
}

static enum malformation read_records(struct tap_codec *tap, struct unit *unit, const uint8_t *record)
{
    const uint8_t *end = unit->data + unit->length;
    while ((record = skip_calls(record, end)) < end) {
        size_t room = end - record;
        size_t length = room < TAP_RECORD_HEADER_BYTES ? SIZE_MAX : load_le16(record + TAP_RECORD_LENGTH_AT);
        if (length > room)
            return MALFORMED_SHORT;
        uint8_t kind = record[TAP_RECORD_KIND_AT];
        if (length < TAP_RECORD_HEADER_BYTES || (kind == TAP_RECORD_MARK && length <= MARK_ID_AT))
            return MALFORMED_LENGTH;
        struct cursor body = {record + TAP_RECORD_HEADER_BYTES, record + length};
        enum malformation fault = kind == TAP_RECORD_POINT ? read_point(tap, body) : WELL_FORMED;
        if ((kind == TAP_RECORD_SENDER || kind == TAP_RECORD_THREAD) && !read_sender_or_thread(tap, record, body))
            return MALFORMED_LENGTH;
        unit->malformed = fault ? fault : unit->malformed;
        record = kind == TAP_RECORD_MARK ? read_marks(tap, unit, record, end) : record + length;
    }
    return unit->malformed;
}

static enum malformation check_header(const uint8_t *data, size_t bytes)
{
    if (bytes >= TAP_MAGIC_BYTES && memcmp(data, TAP_MAGIC, TAP_MAGIC_BYTES) != 0)
        return MALFORMED_HEADER;
    if (bytes < TAP_HEADER_BYTES)
        return MALFORMED_SHORT;
    if (load_le16(data + TAP_VERSION_AT) != TAP_VERSION)
        return MALFORMED_HEADER;
    size_t length = load_le16(data + TAP_HEADER_LENGTH_AT);
    return length < TAP_HEADER_BYTES || length > bytes || bytes > UINT16_MAX ? MALFORMED_LENGTH : WELL_FORMED;
}

static void split(struct codec *codec, struct unit *unit)
{
    struct tap_codec *tap = (struct tap_codec *)codec;
    tap->sections.count = tap->reports.count = tap->point_count = tap->bad_times = 0;
    tap->sent = UINT64_MAX;
    if ((unit->malformed = check_header(unit->data, unit->length)))
        return;
    tap->now_ns = max_ns(unit->watermark_ns, 0);
    unit->numbering = NUMBERING_UNITS;
    unit->session = load_le64(unit->data + TAP_RUN_AT);
    unit->first = load_le64(unit->data + TAP_SEQUENCE_AT);

    const struct value empty = value_text("", 0);
    *ARRAY_PUSH(tap->sections) = (struct section){unit->data, empty, empty, empty, empty, TIME_NONE, .names_hash = 0};
    *ARRAY_PUSH(tap->reports) = (struct tap_report){
        .run = unit->session, .first_ns = TIME_NONE, .last_ns = TIME_NONE, .clock_error_ns = ERROR_UNKNOWN};
    unit->malformed = read_records(tap, unit, unit->data + load_le16(unit->data + TAP_HEADER_LENGTH_AT));
    for (size_t i = 0; i < tap->sections.count; i++)
        if (tap->sections.items[i].offset_ns == TIME_NONE)
            settle_origin(tap, &tap->sections.items[i], &tap->reports.items[i]);
}

static void close_codec(struct codec *codec)
{
    struct tap_codec *tap = (struct tap_codec *)codec;
    for (size_t i = 0; i < tap->types.count; i++)
        free((char *)tap->types.items[i].text.bytes);
    for (size_t i = 0; i < tap->own_fields.count; i++)
        free((char *)tap->own_fields.items[i].text.bytes);
    free(tap->types.items);
    free(tap->own_fields.items);
    free(tap->sections.items);
    free(tap->reports.items);
    free(tap);
}

struct codec *tap_codec_open(const struct stream_list *streams, const struct stream_settings *stream,
                             struct origin_table *origins)
{
    struct tap_codec *tap = must_calloc(1, sizeof *tap);
    tap->codec = (struct codec){.split = split, .close = close_codec};
    tap_fields_connect(&tap->codec);
    tap->streams = streams;
    tap->stream = stream;
    tap->origins = origins;
    return &tap->codec;
}

/* Of the records that are like this one and follow it, only the last two matter. Returns the one before those. */
static inline const uint8_t *skip_alike(const uint8_t *record, size_t bytes, const uint8_t *end)
{
    const uint32_t head = load_le32(record);
    const uint8_t *last = record;
    for (end -= bytes; last + bytes <= end && load_le32(last + bytes) == head;)
        last += bytes;
    return (size_t)(last - record) > 2 * bytes ? last - 2 * bytes : record;
}

bool tap_outline_read(const struct stream_list *streams, const struct stream_settings *stream, const uint8_t *data,
                      size_t length, struct tap_outline *outline)
{
    if (check_header(data, length))
        return false;
    int64_t offset_ns = stream->offset_ns, first_ns = TIME_NONE, last_ns = TIME_NONE, previous_ns = TIME_NONE;
    struct value host = value_text("", 0);
    const uint8_t *record = data + load_le16(data + TAP_HEADER_LENGTH_AT), *end = data + length;
    for (size_t bytes; end - (record = skip_calls(record, end)) >= TAP_RECORD_HEADER_BYTES; record += bytes) {
        bytes = load_le16(record + TAP_RECORD_LENGTH_AT);
        if (UNLIKELY(memcmp(record, TAP_MAGIC, TAP_MAGIC_BYTES) == 0))
            end = record;
        if (UNLIKELY(bytes < TAP_RECORD_HEADER_BYTES || bytes > (size_t)(end - record)))
            break;
        if (LIKELY(record[TAP_RECORD_KIND_AT] == TAP_RECORD_MARK && bytes > MARK_ID_AT)) {
            uint64_t stamped = load_le64(record + MARK_TIME_AT), time_ns = stamped + (uint64_t)offset_ns;
            if (UNLIKELY((stamped | time_ns) >= TIME_LIMIT))
                continue;
            previous_ns = last_ns;
            last_ns = (int64_t)time_ns;
            if (UNLIKELY(first_ns == TIME_NONE))
                first_ns = last_ns;
            record = skip_alike(record, bytes, end);
        } else if (record[TAP_RECORD_KIND_AT] == TAP_RECORD_SENDER) {
            struct cursor body = {record + TAP_RECORD_HEADER_BYTES, record + bytes};
            take(&body, 8);
            host = take_text(&body);
            offset_ns = stream->offset_ns + host_offset(streams, &host);
        }
    }
    *outline = (struct tap_outline){load_le64(data + TAP_RUN_AT),
                                    first_ns,
                                    last_ns,
                                    previous_ns == TIME_NONE ? last_ns : min_ns(previous_ns, last_ns),
                                    end - data,
                                    offset_ns,
                                    hash_value(&host, 0) | 1};
    return true;
}

struct tap_findings tap_codec_findings(const struct codec *codec)
{
    const struct tap_codec *tap = (const struct tap_codec *)codec;
    const uint64_t sent_ns = tap->sent + (tap->sections.count ? (uint64_t)tap->sections.items->offset_ns : 0);
    return (struct tap_findings){tap->reports.items, tap->reports.count, tap->bad_times,
                                 (tap->sent | sent_ns) < TIME_LIMIT ? (int64_t)sent_ns : TIME_NONE};
}
