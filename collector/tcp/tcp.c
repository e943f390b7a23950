#include "collector/tcp/tcp.h"

#include <netinet/tcp.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/slot_table.h"

enum {
    MAX_DIRECTIONS = 65536,
    MAX_HELD_BYTES = 64 << 20,   /* by all directions together */
    MAX_PAST_BYTES = 32 << 20,   /* likewise, but only kept for retiming */
    OTHER_CONNECTION = 64 << 20, /* a sequence number this far off belongs to a new connection on the same ports */
    RECENT_SEGMENTS = 16,
};

/* Bytes that come this long after later ones were sent again. Sooner, the mirror may have reordered them. */
#define REORDER_NS NS_PER_MS
#define OVERTAKEN_SYN_NS (100 * NS_PER_MS)
/* An older connection's acknowledgements do not go on rising for this long. */
#define STRAY_ACKS_NS NS_PER_S
/* A closed connection is remembered for twice the longest that TCP waits before it sends something again. */
#define CLOSED_LIFE_NS (240 * NS_PER_S)

struct recent_segment {
    int64_t time_ns;
    uint32_t sequence;
    uint16_t length, ip_id;
};

struct held_bytes {
    size_t needed, past;
};

struct direction {
    struct reassembly reassembly; /* its offsets equal the sequence numbers in their low 32 bits */
    uint64_t reverse_key;
    struct held_bytes held;
    int64_t began_ns;
    int64_t fin_at;        /* or INT64_MAX */
    int64_t forgotten_end; /* of what `reassembly.past` held when it was last given up, or INT64_MIN */
    int64_t doubted_ns;    /* while has_doubted_ack: when the first of them came */
    uint32_t syn_sequence;
    bool has_syn, begun, encrypted, window_closed, reset, waiting;
    bool retired; /* its connection has closed */
    uint8_t next_recent;
    struct recent_segment recent[RECENT_SEGMENTS];
};

struct tcp_table {
    struct slot_table slots;
    struct direction *directions;
    ARRAY_OF(uint32_t) waiting;
    int64_t waiting_since_ns;
    const int64_t *watermark_ns;
    struct held_bytes held;
};

struct tcp_table *tcp_table_create(const int64_t *watermark_ns)
{
    struct tcp_table *table = must_calloc(1, sizeof *table);
    slot_table_init(&table->slots, MAX_DIRECTIONS);
    table->directions = must_calloc(MAX_DIRECTIONS, sizeof *table->directions);
    table->waiting_since_ns = INT64_MAX;
    table->watermark_ns = watermark_ns;
    return table;
}

void tcp_table_free(struct tcp_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->slots.count; i++)
        reassembly_free(&table->directions[i].reassembly);
    slot_table_free(&table->slots);
    free(table->directions);
    free(table->waiting.items);
    free(table);
}

uint64_t flow_hash(const struct layers *layers, bool reversed)
{
    size_t bytes = layers->address_bytes;
    const uint8_t *from = layers->addresses + (reversed ? bytes : 0), *to = layers->addresses + (reversed ? 0 : bytes);
    uint64_t from_port = reversed ? layers->destination_port : layers->source_port;
    uint64_t to_port = reversed ? layers->source_port : layers->destination_port;
    uint64_t words[5] = {from_port << 32 | to_port << 16 | layers->ip_protocol};
    if (LIKELY(bytes == 4)) {
        words[1] = (uint64_t)load_le32(from) << 32 | load_le32(to);
        return XXH3_64bits(words, 2 * sizeof *words);
    }
    memcpy(&words[1], from, 16);
    memcpy(&words[3], to, 16);
    return XXH3_64bits(words, sizeof words);
}

static int64_t believed_end(const struct reassembly *reassembly)
{
    return max_ns(reassembly->sent, tcp_window_end(&reassembly->window));
}

/* One that is far ahead may be an older connection's. Giving up so large a hole would silence this one. */
static bool has_doubted_ack(const struct reassembly *reassembly)
{
    return reassembly->acked > believed_end(reassembly);
}

static void end_reassembly(struct direction *direction)
{
    if (direction->begun && has_doubted_ack(&direction->reassembly))
        reassembly_expect(&direction->reassembly, direction->reassembly.acked, direction->doubted_ns);
    if (direction->begun)
        reassembly_finish(&direction->reassembly);
    reassembly_free(&direction->reassembly);
    direction->begun = false;
}

static void set_flow(struct reassembly *reassembly, const struct tcp_segment *segment)
{
    reassembly->hooks = segment->hooks;
    reassembly->flow = flow_hash(segment->layers, false);
    reassembly->source = layers_endpoint(segment->layers, false);
    reassembly->destination = layers_endpoint(segment->layers, true);
}

static __attribute__((noinline)) struct direction *add_direction(struct tcp_table *table,
                                                                 const struct tcp_segment *segment, int64_t now_ns)
{
    bool reused = false;
    int slot = slot_table_reclaim(&table->slots, segment->key, now_ns);
    if (slot == NO_SLOT)
        slot = slot_table_claim(&table->slots, segment->key, &reused);
    struct direction *direction = &table->directions[slot];
    if (reused && direction->begun && !direction->reset && direction->fin_at == INT64_MAX)
        direction->reassembly.hooks->counters->tcp_evicted_connections++;
    end_reassembly(direction);
    *direction = (struct direction){.reverse_key = tcp_direction_key(segment->layers, segment->hooks->stream, true),
                                    .held = direction->held,
                                    .waiting = direction->waiting};
    set_flow(&direction->reassembly, segment);
    return direction;
}

static struct direction *find_direction(struct tcp_table *table, const struct tcp_segment *segment)
{
    const int slot = slot_table_find(&table->slots, segment->key);
    return LIKELY(slot != NO_SLOT) ? &table->directions[slot] : add_direction(table, segment, *table->watermark_ns);
}

static void begin(struct direction *direction, const struct tcp_segment *segment, uint32_t sequence, bool from_start)
{
    end_reassembly(direction);
    *direction = (struct direction){.reverse_key = direction->reverse_key,
                                    .held = direction->held,
                                    .waiting = direction->waiting,
                                    .retired = direction->retired,
                                    .began_ns = segment->time_ns,
                                    .fin_at = INT64_MAX,
                                    .forgotten_end = INT64_MIN,
                                    .syn_sequence = sequence,
                                    .has_syn = from_start,
                                    .begun = true};
    reassembly_begin(&direction->reassembly, segment->hooks, sequence, from_start);
    set_flow(&direction->reassembly, segment);
    direction->reassembly.last_ns = segment->time_ns < TIME_LIMIT ? segment->time_ns : TIME_NONE;
    segment->hooks->counters->tcp_connections++;
}

static int64_t distance_to(const struct direction *direction, uint32_t sequence)
{
    return (int32_t)(sequence - (uint32_t)direction->reassembly.window.start);
}

static void report(const struct tcp_segment *segment, enum incident_kind kind, uint64_t count)
{
    if (segment->time_ns < TIME_LIMIT)
        segment->hooks->incident(segment->hooks->context,
                                 (struct incident){kind, segment->hooks->stream, EVERY_LINE, segment->time_ns,
                                                   segment->time_ns, TIME_NONE, 0, count});
}

/* A handshake's first record, or nothing but whole records. */
static bool looks_like_tls(const uint8_t *data, size_t length)
{
    enum { HEADER_BYTES = 5, FIRST_TYPE = 20, HANDSHAKE = 22, LAST_TYPE = 23 };
    size_t at = 0;
    while (at + HEADER_BYTES < length && data[at] >= FIRST_TYPE && data[at] <= LAST_TYPE && data[at + 1] == 3 &&
           data[at + 2] <= 4) {
        if (data[at] == HANDSHAKE && (data[at + HEADER_BYTES] == 1 || data[at + HEADER_BYTES] == 2))
            return true;
        at += HEADER_BYTES + load_be16(data + at + 3);
    }
    return at == length;
}

/* A sender gives each segment a new IP ID, and without one only nearness in time can tell. */
static bool is_mirror_copy(const struct direction *direction, const struct recent_segment *copy, bool has_no_news)
{
    enum { RECENT_IP_IDS = 1024 };
    for (const struct recent_segment *seen = direction->recent; seen < direction->recent + RECENT_SEGMENTS; seen++)
        if (seen->sequence == copy->sequence && seen->length == copy->length && seen->ip_id == copy->ip_id &&
            (copy->ip_id || llabs(copy->time_ns - seen->time_ns) < REORDER_NS))
            return true;
    /* In a long burst the original is no longer among the recent ones. */
    const struct recent_segment *last = &direction->recent[(uint8_t)(direction->next_recent - 1) % RECENT_SEGMENTS];
    uint16_t older_by = last->ip_id - copy->ip_id;
    return has_no_news && older_by >= RECENT_SEGMENTS && older_by < RECENT_IP_IDS &&
           llabs(copy->time_ns - last->time_ns) < REORDER_NS;
}

/* Repeated bytes that are stamped earlier than when they were first read give their messages the earlier time. */
static void retime(struct direction *direction, const struct recent_segment *copy, struct piece piece,
                   const uint8_t *data)
{
    struct piece originals[RECENT_SEGMENTS];
    size_t count = 0;
    bool is_earlier = false;
    for (struct recent_segment *seen = direction->recent; seen < direction->recent + RECENT_SEGMENTS; seen++) {
        int64_t start = piece.start + (int32_t)(seen->sequence - copy->sequence);
        struct piece shared = {max_ns(start, piece.start), min_ns(start + seen->length, piece.end), seen->time_ns};
        if (shared.start >= shared.end)
            continue;
        originals[count++] = shared;
        is_earlier |= copy->time_ns < seen->time_ns;
        if (shared.end - shared.start == seen->length)
            seen->time_ns = min_ns(seen->time_ns, copy->time_ns);
    }
    if (!is_earlier)
        return;
    direction->reassembly.hooks->counters->tcp_unretimed_copies += piece.start < direction->forgotten_end;
    reassembly_retime(&direction->reassembly, piece, data, originals, count);
}

/* Whether the sender had sent bytes beyond this segment well before it. */
static bool comes_long_after_later_bytes(const struct direction *direction, const struct recent_segment *segment)
{
    for (const struct recent_segment *seen = direction->recent; seen < direction->recent + RECENT_SEGMENTS; seen++)
        if (seen->length && (int32_t)(seen->sequence - segment->sequence) > 0 &&
            segment->time_ns - seen->time_ns > REORDER_NS)
            return true;
    return false;
}

static void take_payload(struct direction *direction, const struct tcp_segment *segment, uint32_t sequence)
{
    struct reassembly *reassembly = &direction->reassembly;
    struct stream_counters *counters = segment->hooks->counters;
    const struct layers *layers = segment->layers;
    int64_t start = reassembly->window.start + distance_to(direction, sequence), length = layers->payload_length;
    int64_t seen_until = tcp_window_end(&reassembly->window);
    bool keepalive = length == 1 && start == seen_until - 1;
    if (UNLIKELY(!reassembly->framed && !direction->encrypted))
        direction->encrypted = looks_like_tls(layers->payload, length);
    counters->encrypted_packets += direction->encrypted;
    if (UNLIKELY(direction->encrypted))
        return;

    reassembly->origin = segment->origin;
    reassembly->line = segment->line;
    struct piece piece = {start, start + length, segment->time_ns, segment->packet};
    struct recent_segment this = {segment->time_ns, sequence, length, layers->ip_id};
    if (start < seen_until)
        retime(direction, &this, piece, layers->payload);
    if (UNLIKELY(keepalive))
        return;
    /* Bytes that were sent well after they were said to exist show that claim to be another connection's. */
    if (UNLIKELY(reassembly->sent > piece.end) && start == seen_until && segment->time_ns < TIME_LIMIT &&
        segment->time_ns - reassembly->sent_ns > REORDER_NS) {
        reassembly->sent = piece.end;
        reassembly->acked = min_ns(reassembly->acked, piece.end);
    }
    int64_t fresh = reassembly_add(reassembly, piece, layers->payload);
    if (start < seen_until && is_mirror_copy(direction, &this, !fresh)) {
        counters->tcp_mirror_copies++;
        return;
    }
    if (start < seen_until && (fresh < length || comes_long_after_later_bytes(direction, &this))) {
        counters->tcp_retransmissions++;
        report(segment, INCIDENT_RETRANSMISSION, length);
    }
    direction->recent[direction->next_recent++ % RECENT_SEGMENTS] = this;
}

static inline void watch_holes(struct tcp_table *table, struct direction *direction, int64_t time_ns)
{
    if (LIKELY(!reassembly_may_be_waiting(&direction->reassembly)))
        return;
    /* While it waits, the only new sign of a hole is this segment. */
    int64_t since_ns = direction->waiting ? time_ns : reassembly_waiting_since(&direction->reassembly);
    if (since_ns == INT64_MAX)
        return;
    table->waiting_since_ns = min_ns(table->waiting_since_ns, since_ns);
    if (!direction->waiting)
        *ARRAY_PUSH(table->waiting) = direction - table->directions;
    direction->waiting = true;
}

/* Most of them are of connections that have ended. */
static void forget_others_pasts(struct tcp_table *table, const struct direction *spared)
{
    for (struct direction *other = table->directions; other < table->directions + table->slots.count; other++) {
        if (other == spared)
            continue;
        if (tcp_window_piece_count(&other->reassembly.past))
            other->forgotten_end = max_ns(other->forgotten_end, tcp_window_end(&other->reassembly.past));
        tcp_window_free(&other->reassembly.past);
        other->held.past = 0;
    }
    table->held.past = spared->held.past;
}

static void note_memory(struct tcp_table *table, struct direction *direction, size_t needed)
{
    const struct held_bytes held = {needed, tcp_window_memory(&direction->reassembly.past)};
    table->held.needed += held.needed - direction->held.needed;
    table->held.past += held.past - direction->held.past;
    direction->held = held;
    direction->reassembly.may_have_resized = false;
}

static void account_memory(struct tcp_table *table, struct direction *direction)
{
    size_t memory = reassembly_memory(&direction->reassembly);
    if (UNLIKELY(memory > direction->held.needed &&
                 table->held.needed + memory - direction->held.needed > MAX_HELD_BYTES)) {
        struct stream_counters *counters = direction->reassembly.hooks->counters;
        uint64_t skipped = counters->tcp_skipped_bytes;
        reassembly_finish(&direction->reassembly);
        reassembly_free(&direction->reassembly);
        direction->reassembly.in_hole_shadow = false;
        counters->tcp_overflow_bytes += counters->tcp_skipped_bytes - skipped;
        counters->tcp_skipped_bytes = skipped;
        memory = 0;
    }
    note_memory(table, direction, memory);
    if (UNLIKELY(table->held.past > MAX_PAST_BYTES))
        forget_others_pasts(table, direction);
}

/* One more than was seen is a FIN that the capture missed, or follows a keepalive. Returns the offset that counts. */
static int64_t expect_up_to(struct reassembly *reassembly, int64_t offset, int64_t time_ns)
{
    offset -= offset == tcp_window_end(&reassembly->window) + 1;
    reassembly_expect(reassembly, offset, time_ns);
    return offset;
}

static void take_ack(struct tcp_table *table, const struct direction *direction, const struct tcp_segment *segment)
{
    int slot = slot_table_find(&table->slots, direction->reverse_key);
    struct direction *acked = slot == NO_SLOT ? NULL : &table->directions[slot];
    if (!acked || !acked->begun || acked->encrypted || segment->time_ns == TIME_LIMIT)
        return;
    int64_t distance = distance_to(acked, load_be32(segment->layers->transport + 8));
    if (distance <= 0 || distance > OTHER_CONNECTION)
        return;
    /* A FIN takes a sequence number, but is no byte. */
    int64_t offset = min_ns(acked->reassembly.window.start + distance, acked->fin_at);
    struct reassembly *reassembly = &acked->reassembly;
    bool in_doubt = has_doubted_ack(reassembly);
    if (LIKELY(offset <= believed_end(reassembly) + OLD_HOLE_BYTES) ||
        (in_doubt && offset > reassembly->acked && segment->time_ns - acked->doubted_ns >= STRAY_ACKS_NS))
        offset = expect_up_to(reassembly, offset, segment->time_ns);
    else if (!in_doubt)
        acked->doubted_ns = segment->time_ns;
    reassembly->acked = max_ns(reassembly->acked, offset);
    watch_holes(table, acked, segment->time_ns);
}

/* The sender's own next sequence number shows how far it has really come. */
static void judge_doubted_ack(struct direction *direction, const struct tcp_segment *segment, uint32_t sequence)
{
    struct reassembly *reassembly = &direction->reassembly;
    int64_t start = reassembly->window.start + distance_to(direction, sequence);
    if (start + 1 >= reassembly->acked) /* a keepalive names the byte before */
        reassembly_expect(reassembly, reassembly->acked, direction->doubted_ns);
    else if (start >= tcp_window_end(&reassembly->window) && segment->time_ns - direction->doubted_ns > REORDER_NS)
        reassembly->acked = min_ns(reassembly->acked, believed_end(reassembly));
}

static void take_flags(struct direction *direction, const struct tcp_segment *segment, uint32_t sequence, uint8_t flags)
{
    const struct layers *layers = segment->layers;
    if (flags & TH_FIN) {
        struct reassembly *reassembly = &direction->reassembly;
        direction->fin_at = reassembly->window.start + distance_to(direction, sequence) + layers->payload_length +
                            layers->payload_missing;
        reassembly->acked = min_ns(reassembly->acked, direction->fin_at);
        reassembly->sent = min_ns(reassembly->sent, direction->fin_at);
        /* One that is far ahead may be an older connection's, and a larger hole could not be filled after all. */
        if (!direction->encrypted && segment->time_ns < TIME_LIMIT &&
            direction->fin_at - tcp_window_end(&reassembly->window) <= OLD_HOLE_BYTES)
            expect_up_to(reassembly, direction->fin_at, segment->time_ns);
    }
    bool closed = !load_be16(layers->transport + 14) && !(flags & (TH_SYN | TH_FIN));
    if (closed && !direction->window_closed) {
        segment->hooks->counters->tcp_zero_windows++;
        report(segment, INCIDENT_ZERO_WINDOW, 1);
    }
    direction->window_closed = closed;
}

static bool is_another_connection(const struct direction *direction, const struct tcp_segment *segment,
                                  uint32_t sequence, uint8_t flags)
{
    int64_t distance = distance_to(direction, sequence), age_ns = segment->time_ns - direction->began_ns;
    bool has_ended = direction->fin_at != INT64_MAX || direction->reset;
    if (flags & TH_SYN && direction->has_syn)
        return direction->syn_sequence != sequence || (has_ended && age_ns > REORDER_NS);
    /* A SYN may have been overtaken by the first data. */
    if (flags & TH_SYN)
        return direction->syn_sequence - sequence > UINT16_MAX || age_ns > OVERTAKEN_SYN_NS;
    if (!segment->layers->payload_length)
        return llabs(distance) > OTHER_CONNECTION;
    /* A keepalive names the byte before the next, so a direction that began with one began too early. */
    bool began_too_early = distance == 1 && !direction->has_syn && !direction->recent[0].length;
    segment->hooks->counters->tcp_connections -= began_too_early;
    return began_too_early || llabs(distance) > OTHER_CONNECTION ||
           direction->reassembly.window.start + distance > direction->fin_at;
}

static bool has_fin(const struct direction *direction)
{
    return direction->begun && direction->fin_at != INT64_MAX;
}

/* Half a connection may live on in silence. So may one whose reset was followed by more traffic. */
static __attribute__((noinline)) void note_closing(struct tcp_table *table, const struct direction *direction,
                                                   const struct tcp_segment *segment, uint8_t flags)
{
    const int slots[] = {(int)(direction - table->directions), slot_table_find(&table->slots, direction->reverse_key)};
    bool both_finished = slots[1] != NO_SLOT && has_fin(direction) && has_fin(&table->directions[slots[1]]);
    bool is_closed = (flags & TH_RST || both_finished) && segment->time_ns < TIME_LIMIT;
    for (size_t i = 0; i < COUNT_OF(slots) && slots[i] != NO_SLOT; i++) {
        table->directions[slots[i]].retired = is_closed;
        if (is_closed)
            slot_table_retire(&table->slots, slots[i], segment->time_ns + CLOSED_LIFE_NS);
        else
            slot_table_keep(&table->slots, slots[i]);
    }
}

int64_t tcp_table_feed(struct tcp_table *table, const struct tcp_segment *segment)
{
    const struct layers *layers = segment->layers;
    uint8_t flags = layers->transport[13];
    uint32_t sequence = load_be32(layers->transport + 4) + !!(flags & TH_SYN);
    struct direction *direction = find_direction(table, segment);
    if (UNLIKELY(flags & TH_RST)) {
        if (!direction->reset) {
            segment->hooks->counters->tcp_resets++;
            report(segment, INCIDENT_RESET, 1);
        }
        direction->reset = true;
        note_closing(table, direction, segment, flags);
        return table->waiting_since_ns;
    }
    if (UNLIKELY(!direction->begun || is_another_connection(direction, segment, sequence, flags)))
        begin(direction, segment, sequence, flags & TH_SYN);
    if (UNLIKELY(has_doubted_ack(&direction->reassembly)) && segment->time_ns < TIME_LIMIT)
        judge_doubted_ack(direction, segment, sequence);
    if (layers->payload_length)
        take_payload(direction, segment, sequence);
    take_flags(direction, segment, sequence, flags);
    if (UNLIKELY(flags & TH_FIN || direction->retired))
        note_closing(table, direction, segment, flags);
    if (UNLIKELY(direction->reassembly.may_have_resized))
        account_memory(table, direction);
    watch_holes(table, direction, segment->time_ns);
    if (flags & TH_ACK)
        take_ack(table, direction, segment);
    return table->waiting_since_ns;
}

int64_t tcp_table_release(struct tcp_table *table, int64_t before_ns)
{
    size_t still_waiting = 0;
    table->waiting_since_ns = INT64_MAX;
    for (size_t i = 0; i < table->waiting.count; i++) {
        struct direction *direction = &table->directions[table->waiting.items[i]];
        int64_t since_ns = INT64_MAX;
        if (direction->begun) {
            reassembly_release(&direction->reassembly, before_ns);
            account_memory(table, direction);
            since_ns = reassembly_waiting_since(&direction->reassembly);
        }
        table->waiting_since_ns = min_ns(table->waiting_since_ns, since_ns);
        if ((direction->waiting = since_ns != INT64_MAX))
            table->waiting.items[still_waiting++] = table->waiting.items[i];
    }
    table->waiting.count = still_waiting;
    return table->waiting_since_ns;
}

void tcp_table_finish(struct tcp_table *table)
{
    for (size_t i = 0; i < table->slots.count; i++)
        end_reassembly(&table->directions[i]);
}

size_t tcp_table_count(const struct tcp_table *table)
{
    return table->slots.count;
}

const struct reassembly *tcp_table_at(const struct tcp_table *table, size_t direction)
{
    return &table->directions[direction].reassembly;
}

static void carry_direction(struct direction *direction, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, direction->reset);
    SNAPSHOT(snapshot, direction->retired);
    if (!SNAPSHOT(snapshot, direction->begun))
        return;
    reassembly_carry(&direction->reassembly, snapshot);
    snapshot_time(snapshot, &direction->began_ns);
    snapshot_time_or(snapshot, &direction->fin_at, INT64_MAX);
    snapshot_time_or(snapshot, &direction->forgotten_end, INT64_MIN);
    snapshot_time(snapshot, &direction->doubted_ns);
    SNAPSHOT(snapshot, direction->syn_sequence);
    SNAPSHOT(snapshot, direction->has_syn);
    SNAPSHOT(snapshot, direction->encrypted);
    SNAPSHOT(snapshot, direction->window_closed);
    SNAPSHOT(snapshot, direction->next_recent);
    for (struct recent_segment *seen = direction->recent; seen < direction->recent + RECENT_SEGMENTS; seen++) {
        snapshot_time(snapshot, &seen->time_ns);
        SNAPSHOT(snapshot, seen->sequence);
        SNAPSHOT(snapshot, seen->length);
        SNAPSHOT(snapshot, seen->ip_id);
    }
}

int64_t tcp_table_carry(struct tcp_table *table, const struct tcp_segment *segment, struct snapshot *snapshot)
{
    const int slot = slot_table_find(&table->slots, segment->key);
    /* Making room would give up another's holes, and there is no round yet to tell of that. */
    if (snapshot->is_loading && (slot != NO_SLOT || table->slots.count == MAX_DIRECTIONS)) {
        segment->hooks->counters->tcp_evicted_connections++;
        return table->waiting_since_ns;
    }
    struct direction *direction = slot == NO_SLOT ? add_direction(table, segment, TIME_NONE) : &table->directions[slot];
    slot_table_carry_slot(&table->slots, (int)(direction - table->directions), snapshot);
    carry_direction(direction, snapshot);
    if (snapshot->is_loading && !snapshot->failed) {
        note_memory(table, direction, reassembly_memory(&direction->reassembly));
        watch_holes(table, direction, INT64_MAX);
    }
    return table->waiting_since_ns;
}
