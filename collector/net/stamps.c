#include "collector/net/stamps.h"

#include "base/clock.h"

#define NEAR_NS (86400 * NS_PER_S)
/* September 2001. A trailer read four bytes off has nanoseconds for seconds, which always fall short of it. */
#define EARLIEST_NS (NS_PER_S * NS_PER_S)
#define MAX_SILENCE_NS (30 * NEAR_NS) /* keeps picoseconds within 64 bits */
#define PS_PER_NS 1000

enum { FCS_BYTES = 4, TRAILER_BYTES = 16, STEP_CONFIRMATIONS = 8, MAX_ERSPAN_SENDERS = 64 };

/* A time of day. One that jumps is believed once enough packets in a row agree. */
struct wall_clock {
    int64_t last_ns, doubted_ns; /* 0: none yet */
    unsigned confirmations;
};

/* A counter with no epoch, tied to the capture time of the first packet. */
struct tick_track {
    int64_t first_ns, ticks_since_first;
    int64_t last_capture_ns;
    uint32_t last_ticks;
};

struct tick_clock {
    uint64_t sender;
    int64_t tick_ps, wrap;
    struct tick_track believed, doubted;
    unsigned confirmations;
};

struct stamp_reader {
    struct wall_clock wall_clocks[SWITCH_STAMP_ERSPAN + 1];
    size_t tick_clock_count;
    struct tick_clock tick_clocks[MAX_ERSPAN_SENDERS];
};

struct stamp_reader *stamp_reader_create(void)
{
    return must_calloc(1, sizeof(struct stamp_reader));
}

void stamp_reader_free(struct stamp_reader *reader)
{
    free(reader);
}

static void carry_track(struct tick_track *track, struct snapshot *snapshot)
{
    snapshot_time(snapshot, &track->first_ns);
    snapshot_time(snapshot, &track->ticks_since_first);
    snapshot_time(snapshot, &track->last_capture_ns);
    SNAPSHOT(snapshot, track->last_ticks);
}

void stamp_reader_carry(struct stamp_reader *reader, struct snapshot *snapshot)
{
    const size_t kinds = snapshot_count(snapshot, COUNT_OF(reader->wall_clocks), COUNT_OF(reader->wall_clocks));
    for (struct wall_clock *clock = reader->wall_clocks; clock < reader->wall_clocks + kinds; clock++) {
        snapshot_time(snapshot, &clock->last_ns);
        snapshot_time(snapshot, &clock->doubted_ns);
        SNAPSHOT(snapshot, clock->confirmations);
    }
    reader->tick_clock_count = snapshot_count(snapshot, reader->tick_clock_count, MAX_ERSPAN_SENDERS);
    for (struct tick_clock *clock = reader->tick_clocks; clock < reader->tick_clocks + reader->tick_clock_count;
         clock++) {
        SNAPSHOT(snapshot, clock->sender);
        SNAPSHOT(snapshot, clock->tick_ps);
        SNAPSHOT(snapshot, clock->wrap);
        carry_track(&clock->believed, snapshot);
        carry_track(&clock->doubted, snapshot);
        SNAPSHOT(snapshot, clock->confirmations);
    }
}

static int64_t distance_ns(int64_t time_ns, int64_t reference_ns)
{
    return reference_ns <= 0 ? INT64_MAX : llabs(time_ns - reference_ns);
}

/* The number nearest to `reference` that leaves `remainder` when divided by `modulus`. */
static int64_t unwrap(int64_t remainder, int64_t modulus, int64_t reference)
{
    int64_t ahead = ((remainder - reference) % modulus + modulus) % modulus;
    return reference + (ahead > modulus / 2 ? ahead - modulus : ahead);
}

static bool set_time(struct stamp_reading *reading, int64_t seconds, uint32_t nanoseconds)
{
    reading->time_ns = seconds * NS_PER_S + nanoseconds;
    return nanoseconds < NS_PER_S && reading->time_ns > 0;
}

/* Each reads the 16 bytes that end with the trailer; the first four are the frame's own FCS or an extension. */
static inline bool parse_metamako(const uint8_t *trailer, struct stamp_reading *reading)
{
    reading->device = load_be16(trailer + 13);
    reading->port = trailer[15];
    return set_time(reading, load_be32(trailer + 4), load_be32(trailer + 8));
}

static inline bool parse_exablaze(const uint8_t *trailer, struct stamp_reading *reading)
{
    uint64_t fraction = load_be64(trailer + 7) & ((UINT64_C(1) << 40) - 1);
    reading->device = trailer[4];
    reading->port = trailer[5];
    return set_time(reading, load_be32(trailer + 6), (uint32_t)((unsigned __int128)fraction * NS_PER_S >> 40));
}

/* The frame ends at `end`, with `room` bytes after its IP packet. */
static inline bool parse_trailer(const struct stamp_format *format, const uint8_t *end, size_t room, bool fcs_kept,
                                 struct stamp_reading *reading)
{
    size_t bytes = TRAILER_BYTES + (fcs_kept ? FCS_BYTES : 0);
    if (room < bytes || format->trailer_fcs == (fcs_kept ? TRAILER_FCS_STRIPPED : TRAILER_FCS_KEPT))
        return false;
    return format->kind == SWITCH_STAMP_METAMAKO ? parse_metamako(end - bytes, reading)
                                                 : parse_exablaze(end - bytes, reading);
}

struct trailer_search {
    const struct stamp_format *format;
    int64_t capture_ns, last_ns;
    int64_t best_distance_ns;
    struct stamp_reading *best;
    bool found;
};

static inline __attribute__((always_inline)) void try_trailer(struct trailer_search *search, const uint8_t *end,
                                                              size_t room, bool fcs_kept)
{
    struct stamp_reading reading = {.fcs_kept = fcs_kept};
    if (!parse_trailer(search->format, end, room, fcs_kept, &reading))
        return;
    int64_t distance =
        min_ns(distance_ns(reading.time_ns, search->capture_ns), distance_ns(reading.time_ns, search->last_ns));
    if (distance > NEAR_NS && reading.time_ns < EARLIEST_NS)
        return;
    if (!search->found || distance < search->best_distance_ns) {
        search->found = true;
        search->best_distance_ns = distance;
        *search->best = reading;
    }
}

static inline __attribute__((always_inline)) bool try_both_places(struct trailer_search *search, const uint8_t *end,
                                                                  size_t room)
{
    try_trailer(search, end, room, true);
    try_trailer(search, end, room, false);
    return search->found;
}

/* A trailer has no magic number, so of the places where one could be, take that with the likeliest time. */
static bool find_trailer(const struct stamp_format *format, int64_t last_ns, const struct packet *packet,
                         const struct layers *layers, struct stamp_reading *reading)
{
    struct trailer_search search = {
        .format = format, .capture_ns = packet->time_ns, .last_ns = last_ns, .best = reading};
    const struct wrapping *wrapping = layers->wrapping;
    if (wrapping && wrapping->inner_trailer_bytes &&
        try_both_places(&search, wrapping->inner_end, wrapping->inner_trailer_bytes) &&
        search.best_distance_ns <= NEAR_NS)
        return true;
    const uint8_t *end = packet->data + packet->length;
    size_t room = wrapping ? wrapping->trailer_bytes : (size_t)(end - layers->ip) - layers->ip_length;
    return try_both_places(&search, end, room);
}

static bool parse_arista(const uint8_t *header, int64_t capture_ns, struct stamp_reading *reading)
{
    *reading = (struct stamp_reading){.is_tai = header[2] == 0};
    if (header[3] >> 4 == 1)
        return set_time(reading, load_be32(header + 4), load_be32(header + 8));
    return capture_ns >= 0 &&
           set_time(reading, unwrap(load_be16(header + 4), 1 << 16, capture_ns / NS_PER_S), load_be32(header + 6));
}

enum erspan_granularity { TICKS_100_US, TICKS_100_NS, TICKS_PTP, TICKS_CUSTOM };

static enum erspan_granularity erspan_granularity(const uint8_t *header)
{
    return header[11] >> 1 & 3;
}

static void parse_erspan_origin(const uint8_t *header, struct stamp_reading *reading)
{
    *reading =
        (struct stamp_reading){.device = load_be16(header + 10) >> 4 & 0x3F, .port = load_be16(header + 2) & 0x3FF};
}

/* True if a sub-header holds seconds, which makes the ticks nanoseconds. */
static bool erspan_has_seconds(const uint8_t *header)
{
    unsigned platform = header[11] & 1 ? header[12] >> 2 : 0;
    return platform == 5 || platform == 6 || (platform == 3 && erspan_granularity(header) == TICKS_PTP);
}

static bool read_time_of_day(const struct stamp_format *format, int64_t last_ns, const struct packet *packet,
                             const struct layers *layers, struct stamp_reading *reading)
{
    const struct wrapping *wrapping = layers->wrapping;
    switch (format->kind) {
    case SWITCH_STAMP_METAMAKO:
    case SWITCH_STAMP_EXABLAZE:
        return find_trailer(format, last_ns, packet, layers, reading);
    case SWITCH_STAMP_ARISTA:
        return wrapping && wrapping->arista && parse_arista(wrapping->arista, packet->time_ns, reading);
    case SWITCH_STAMP_ERSPAN:
        if (!wrapping || !wrapping->erspan || !erspan_has_seconds(wrapping->erspan))
            return false;
        parse_erspan_origin(wrapping->erspan, reading);
        return set_time(reading, load_be32(wrapping->erspan + 16), load_be32(wrapping->erspan + 4));
    default:
        return false;
    }
}

/* The first stamp may be far older than its capture time, since captures get replayed, but not newer. */
static inline bool believe(struct wall_clock *clock, int64_t time_ns, int64_t capture_ns)
{
    bool is_plausible = distance_ns(time_ns, capture_ns) <= NEAR_NS || distance_ns(time_ns, clock->last_ns) <= NEAR_NS;
    if (UNLIKELY(!is_plausible)) {
        if (time_ns < EARLIEST_NS)
            return false;
        if (distance_ns(time_ns, clock->doubted_ns) > NEAR_NS)
            clock->confirmations = 0;
        clock->confirmations += time_ns != clock->doubted_ns;
        clock->doubted_ns = time_ns;
        bool is_first_of_replay = !clock->last_ns && (time_ns < capture_ns || capture_ns < EARLIEST_NS);
        if (!is_first_of_replay && clock->confirmations < STEP_CONFIRMATIONS)
            return false;
    }
    *clock = (struct wall_clock){.last_ns = time_ns};
    return true;
}

/* Moves the track to this packet, unless the counter and the capture's clock disagree on the time that has passed. */
static bool follow(const struct tick_clock *clock, struct tick_track *track, uint32_t ticks, int64_t capture_ns)
{
    int64_t elapsed_ns = capture_ns - track->last_capture_ns;
    if (llabs(elapsed_ns) > MAX_SILENCE_NS)
        return false;
    int64_t expected = elapsed_ns * PS_PER_NS / clock->tick_ps;
    int64_t passed = unwrap((int64_t)ticks - track->last_ticks, clock->wrap, expected);
    int64_t slack_ns = 100 * NS_PER_MS + llabs(elapsed_ns) / 1000;
    if (llabs(passed - expected) > slack_ns * PS_PER_NS / clock->tick_ps + 1)
        return false;
    *track = (struct tick_track){track->first_ns, track->ticks_since_first + passed, capture_ns, ticks};
    return true;
}

static struct tick_clock *find_tick_clock(struct stamp_reader *reader, const struct tick_clock *fresh)
{
    for (size_t i = 0; i < reader->tick_clock_count; i++) {
        struct tick_clock *clock = &reader->tick_clocks[i];
        if (clock->sender == fresh->sender && clock->tick_ps == fresh->tick_ps && clock->wrap == fresh->wrap)
            return clock;
    }
    if (reader->tick_clock_count == MAX_ERSPAN_SENDERS)
        return NULL;
    reader->tick_clocks[reader->tick_clock_count] = *fresh;
    return &reader->tick_clocks[reader->tick_clock_count++];
}

static bool read_erspan_ticks(struct stamp_reader *reader, int64_t tick_ps, const struct wrapping *wrapping,
                              int64_t capture_ns, struct stamp_reading *reading)
{
    static const int64_t stated_ps[] = {[TICKS_100_US] = 100000000, [TICKS_100_NS] = 100000, [TICKS_PTP] = 1000, 0};
    enum erspan_granularity granularity = erspan_granularity(wrapping->erspan);
    uint32_t ticks = load_be32(wrapping->erspan + 4);
    struct tick_clock fresh = {
        .sender = wrapping->erspan_sender,
        .tick_ps = tick_ps ? tick_ps : stated_ps[granularity],
        .wrap = !tick_ps && granularity == TICKS_PTP ? NS_PER_S : INT64_C(1) << 32,
        .believed = {capture_ns, 0, capture_ns, ticks},
    };
    struct tick_clock *clock = fresh.tick_ps > 0 && capture_ns >= 0 ? find_tick_clock(reader, &fresh) : NULL;
    if (!clock)
        return false;
    if (!follow(clock, &clock->believed, ticks, capture_ns)) {
        bool is_new = ticks != clock->doubted.last_ticks;
        if (!clock->confirmations || !follow(clock, &clock->doubted, ticks, capture_ns)) {
            clock->doubted = fresh.believed;
            clock->confirmations = 0;
        }
        clock->confirmations += is_new;
        if (clock->confirmations < STEP_CONFIRMATIONS)
            return false;
        clock->believed = clock->doubted;
    }
    clock->confirmations = 0;
    parse_erspan_origin(wrapping->erspan, reading);
    reading->time_ns =
        clock->believed.first_ns + (int64_t)((__int128)clock->believed.ticks_since_first * clock->tick_ps / PS_PER_NS);
    return reading->time_ns >= 0 && reading->time_ns < TIME_LIMIT;
}

bool stamp_read(struct stamp_reader *reader, const struct stamp_format *format, const struct packet *packet,
                const struct layers *layers, struct stamp_reading *reading)
{
    const struct wrapping *wrapping = layers->wrapping;
    if (format->kind == SWITCH_STAMP_ERSPAN && wrapping && wrapping->erspan && !erspan_has_seconds(wrapping->erspan))
        return read_erspan_ticks(reader, format->erspan_tick_ps, wrapping, packet->time_ns, reading);
    struct wall_clock *clock = &reader->wall_clocks[format->kind];
    return read_time_of_day(format, clock->last_ns, packet, layers, reading) &&
           believe(clock, reading->time_ns, packet->time_ns);
}

static __attribute__((noinline)) int64_t search_time(struct stamp_reader *reader, const struct stamp_format *format,
                                                     const struct packet *packet, const struct layers *layers)
{
    struct stamp_reading reading = {0};
    return stamp_read(reader, format, packet, layers, &reading) ? reading.time_ns : TIME_NONE;
}

int64_t stamp_read_time(struct stamp_reader *reader, const struct stamp_format *format, const struct packet *packet,
                        const struct layers *layers)
{
    struct wall_clock *clock = &reader->wall_clocks[format->kind];
    const uint8_t *end = packet->data + packet->length;
    const size_t room = end - layers->ip - layers->ip_length;
    const bool is_trailer = format->kind == SWITCH_STAMP_METAMAKO || format->kind == SWITCH_STAMP_EXABLAZE;
    /* Where a trailer has only one place to be, and its time follows the last, there is nothing to weigh. */
    const bool has_one_place = format->trailer_fcs != TRAILER_FCS_AUTO || room < TRAILER_BYTES + FCS_BYTES;
    struct stamp_reading reading;
    if (is_trailer && !layers->wrapping && has_one_place && clock->last_ns && !clock->doubted_ns &&
        parse_trailer(format, end, room, format->trailer_fcs == TRAILER_FCS_KEPT, &reading) &&
        (uint64_t)(reading.time_ns - clock->last_ns) < NS_PER_S)
        return clock->last_ns = reading.time_ns;
    return search_time(reader, format, packet, layers);
}

enum switch_stamp stamp_detect(const struct packet *packet, const struct layers *layers, struct stamp_reading *reading)
{
    for (enum switch_stamp kind = SWITCH_STAMP_METAMAKO; kind <= SWITCH_STAMP_ERSPAN; kind++) {
        if (read_time_of_day(&(struct stamp_format){.kind = kind}, 0, packet, layers, reading) &&
            distance_ns(reading->time_ns, packet->time_ns) <= NEAR_NS)
            return kind;
    }
    return SWITCH_STAMP_NONE;
}
