#include "tap/forwarder/drain.h"

#include "tap/counter.h"
#include "tap/forwarder/report.h"

enum { SHARE_SLOTS = 4096, FAR_BEHIND_SLOTS = 32768 };
enum { MARK_HEAD_BYTES = TAP_RECORD_HEADER_BYTES + sizeof(uint32_t) + sizeof(uint64_t) };
enum { LONGEST_SCOPE_BYTES = TAP_RECORD_HEADER_BYTES + 3 * sizeof(uint64_t) };

static const struct ring_owner ringless = {0, "(no ring)"};

/* One visit to one ring. */
struct visit {
    struct encoder *encoder;
    struct run *run;
    struct ring_control *ring;
    struct tally *tally;
    uint64_t position;
    uint64_t thread_declared_in;
    int64_t last_time_ns;
    struct segment segment;
};

/* Before its datagram can leave, so that a forwarder that is killed leaves a gap and never a repeat. */
static void release_slots(const struct visit *visit)
{
    visit->ring->last_time_ns = visit->last_time_ns;
    __atomic_store_n(&visit->ring->tail, visit->position, __ATOMIC_RELEASE); /* the thread acquires */
}

static void add_thread(struct encoder *encoder, const struct run *run, struct ring_owner owner, uint64_t dropped)
{
    if (encoder_add_thread(encoder, run, &owner, dropped))
        return;
    encoder_begin(encoder, run, 0);
    encoder_add_thread(encoder, run, &owner, dropped);
}

static void declare_thread(struct visit *visit)
{
    release_slots(visit);
    add_thread(visit->encoder, visit->run, visit->ring->owner, visit->ring->owner_dropped);
    visit->thread_declared_in = visit->encoder->serial;
}

static void count_drops(struct visit *visit, uint64_t count)
{
    visit->ring->owner_dropped += count;
    visit->tally->dropped += count;
    declare_thread(visit);
}

static void catch_up_with_drops(struct visit *visit, uint64_t ring_dropped)
{
    uint64_t seen = visit->ring->dropped_seen;
    if (ring_dropped <= seen)
        return;
    visit->ring->dropped_seen = ring_dropped;
    count_drops(visit, ring_dropped - seen);
}

static void take_thread_record(struct visit *visit, struct ring_record record, const struct hoptap_slot_ *slot)
{
    catch_up_with_drops(visit, slot->ticks);
    if (!(record.flags & RING_THREAD_NEW_OWNER))
        return;
    visit->ring->owner.tid = record.point;
    memcpy(visit->ring->owner.name, slot->body, sizeof visit->ring->owner.name);
    visit->ring->owner_dropped = 0;
    visit->thread_declared_in = 0;
}

static const uint8_t *find_point(const struct run *run, uint32_t number, uint16_t *length)
{
    if (number == 0 || number >= POINT_NUMBERS)
        return NULL;
    const uint8_t *entry = (const uint8_t *)run->header + RING_TABLE_AT + number * RING_POINT_UNIT;
    memcpy(length, entry, sizeof *length);
    bool inside = number * RING_POINT_UNIT + sizeof *length + *length <= RING_TABLE_BYTES;
    return *length && inside ? entry + sizeof *length : NULL;
}

static bool is_scope(struct ring_record record)
{
    return record.kind == TAP_RECORD_ENTER || record.kind == TAP_RECORD_LEAVE;
}

/* Leaves the datagram ready for the event. Returns false if no datagram could hold it. */
static bool declare_event(struct visit *visit, struct ring_record record)
{
    struct encoder *encoder = visit->encoder;
    uint16_t length;
    const uint8_t *declaration = find_point(visit->run, record.point, &length);
    bool is_point = !is_scope(record) || !(record.flags & TAP_SCOPE_ADDRESS);
    int event_bytes = is_scope(record) ? LONGEST_SCOPE_BYTES : MARK_HEAD_BYTES + record.body_bytes;
    for (int attempt = 0; declaration && attempt < 2; attempt++) {
        if (attempt) {
            release_slots(visit);
            encoder_begin(encoder, visit->run, 0);
        }
        if (visit->thread_declared_in != encoder->serial)
            declare_thread(visit);
        if ((encoder->declared_in[record.point] == encoder->serial ||
             encoder_declare(encoder, is_point, record.point, declaration, length)) &&
            event_bytes <= encoder->end - encoder->at)
            return true;
    }
    return false;
}

/* The forwarder's inner loop: copies marks for as long as they need no declaration, new datagram or new segment. */
static void copy_marks(struct visit *visit, uint64_t head)
{
    struct encoder *encoder = visit->encoder;
    const struct hoptap_slot_ *slots = ring_slots(visit->ring);
    const struct segment segment = visit->segment;
    const uint64_t mask = visit->run->slots - 1, serial = encoder->serial;
    const uint8_t *end = encoder->end;
    uint8_t *at = encoder->at;
    uint64_t position = visit->position, count = 0;
    int64_t last_time_ns = visit->last_time_ns;
    for (; position < head; count++) {
        const struct hoptap_slot_ *slot = &slots[position & mask];
        __builtin_prefetch(slot + 32);
        struct ring_record record = ring_record_unpack(__atomic_load_n(&slot->header, __ATOMIC_RELAXED));
        uint64_t ticks = slot->ticks;
        if (record.kind != TAP_RECORD_MARK || record.point >= POINT_NUMBERS ||
            encoder->declared_in[record.point] != serial || MARK_HEAD_BYTES + record.body_bytes > end - at ||
            record.body_bytes > RING_MAX_BODY_BYTES || ticks < segment.from || ticks > segment.until)
            break;
        /* A thread that moves between cores may read a slightly earlier count. */
        int64_t time_ns = segment_time_ns(&segment, ticks);
        last_time_ns = time_ns > last_time_ns ? time_ns : last_time_ns;
        at = put_record_header(at, TAP_RECORD_MARK, record.flags, MARK_HEAD_BYTES + record.body_bytes);
        at = put_u64(put_u32(at, record.point), last_time_ns);
        /* In whole pieces, which may run into the output's slack. */
        if (__builtin_expect(record.body_bytes <= sizeof slot->body, 1)) {
            memcpy(at, slot->body, sizeof slot->body);
            position++;
        } else {
            const uint8_t *body = (const uint8_t *)slot + RING_BODY_AT;
            for (size_t done = 0; done < record.body_bytes; done += sizeof slot->body)
                memcpy(at + done, body + done, sizeof slot->body);
            position += ring_record_slots(record.body_bytes);
        }
        at += record.body_bytes;
    }
    encoder->at = at;
    encoder->error_ns = segment.error_ns > encoder->error_ns ? segment.error_ns : encoder->error_ns;
    visit->position = position;
    visit->last_time_ns = last_time_ns;
    visit->tally->events += count;
}

/* The same for enters and leaves, which fill one slot each. */
static void copy_scopes(struct visit *visit, uint64_t head)
{
    struct encoder *encoder = visit->encoder;
    const struct hoptap_slot_ *slots = ring_slots(visit->ring);
    const struct segment segment = visit->segment;
    const uint64_t mask = visit->run->slots - 1, serial = encoder->serial;
    const uint8_t *end = encoder->end;
    uint8_t *at = encoder->at;
    uint64_t position = visit->position;
    int64_t last_time_ns = visit->last_time_ns;
    for (; position < head && LONGEST_SCOPE_BYTES <= end - at; position++) {
        const struct hoptap_slot_ *slot = &slots[position & mask];
        __builtin_prefetch(slot + 32);
        struct ring_record record = ring_record_unpack(__atomic_load_n(&slot->header, __ATOMIC_RELAXED));
        uint64_t ticks = slot->ticks;
        if (!is_scope(record) || record.point >= POINT_NUMBERS || encoder->declared_in[record.point] != serial ||
            ticks < segment.from || ticks > segment.until)
            break;
        int64_t time_ns = segment_time_ns(&segment, ticks);
        last_time_ns = time_ns > last_time_ns ? time_ns : last_time_ns;
        uint8_t *start = at, *body = at + TAP_RECORD_HEADER_BYTES;
        bool is_function = record.flags & TAP_SCOPE_ADDRESS;
        at = put_u64(is_function ? put_u64(body, slot->body[0]) : put_u32(body, record.point), last_time_ns);
        if (is_function && record.kind == TAP_RECORD_ENTER)
            at = put_u64(at, slot->body[1]);
        put_record_header(start, record.kind, record.flags, at - start);
    }
    encoder->at = at;
    encoder->error_ns = segment.error_ns > encoder->error_ns ? segment.error_ns : encoder->error_ns;
    visit->tally->events += position - visit->position;
    visit->position = position;
    visit->last_time_ns = last_time_ns;
}

/* Returns false if the clock has stepped, so that the record belongs in a new datagram. */
static bool find_segment(struct visit *visit, uint64_t ticks)
{
    if (ticks >= visit->segment.from && ticks < visit->segment.until)
        return true;
    visit->segment = calibration_find(&visit->encoder->clocks->calibrations[visit->run->counter], ticks);
    if (segment_time_ns(&visit->segment, ticks) < (__int128)visit->last_time_ns - CALIBRATION_STEP_NS)
        visit->last_time_ns = 0;
    const bool same_clock = visit->encoder->steps == visit->segment.steps;
    visit->encoder->steps = visit->segment.steps;
    return same_clock;
}

/* Always moves on by at least one slot. */
static void take_records(struct visit *visit, uint64_t head)
{
    const uint64_t start = visit->position;
    const struct hoptap_slot_ *slot = &ring_slots(visit->ring)[start & (visit->run->slots - 1)];
    struct ring_record record = ring_record_unpack(__atomic_load_n(&slot->header, __ATOMIC_RELAXED));
    bool sized = record.body_bytes <= RING_MAX_BODY_BYTES;
    if (record.kind == TAP_RECORD_THREAD) {
        take_thread_record(visit, record, slot);
        visit->position++;
        return;
    }
    const bool is_event = (record.kind == TAP_RECORD_MARK || is_scope(record)) && sized;
    if (is_event && !find_segment(visit, slot->ticks)) {
        release_slots(visit);
        encoder_finish(visit->encoder);
    }
    if (is_event && declare_event(visit, record)) {
        if (is_scope(record))
            copy_scopes(visit, head);
        else
            copy_marks(visit, head);
    }
    if (visit->position == start) {
        visit->position += sized ? ring_record_slots(record.body_bytes) : 1;
        count_drops(visit, 1);
    }
}

static uint64_t drain_ring(struct encoder *encoder, struct run *run, struct ring_control *ring, struct tally *tally,
                           uint64_t share)
{
    /* In this order: all the drops read here came before the head. */
    uint64_t dropped = __atomic_load_n(&ring->dropped, __ATOMIC_ACQUIRE);
    uint64_t head = __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE);
    uint64_t tail = __atomic_load_n(&ring->tail, __ATOMIC_RELAXED);
    if (head == tail && dropped <= ring->dropped_seen)
        return 0;
    if (head < tail || head - tail > run->slots || head > INT64_MAX) {
        if (!run->damage_reported)
            report("a ring of %s (pid %u) is damaged: its positions are impossible", run->process, run->pid);
        run->damage_reported = true;
        return 0;
    }
    if (head - tail > FAR_BEHIND_SLOTS)
        encoder->output->offloading = encoder->output->can_offload;
    struct visit visit = {encoder, run, ring, tally, .position = tail, .last_time_ns = ring->last_time_ns};
    uint64_t stop = head - tail > share ? tail + share : head;
    while (visit.position < stop)
        take_records(&visit, stop);
    if (visit.position >= head)
        catch_up_with_drops(&visit, dropped);
    release_slots(&visit);
    return visit.position - tail;
}

static void finish_run(struct encoder *encoder, const struct run *run)
{
    if (encoder->start && !encoder->error_ns) { /* it holds no mark */
        const struct calibration *calibration = &encoder->clocks->calibrations[run->counter];
        encoder->error_ns = calibration_find(calibration, calibration->last.ticks).error_ns;
    }
    encoder_finish(encoder);
}

static int64_t time_of(const struct encoder *encoder, const struct run *run, uint64_t ticks)
{
    const struct segment segment = calibration_find(&encoder->clocks->calibrations[run->counter], ticks);
    return segment_time_ns(&segment, ticks);
}

static void report_ringless_drops(struct encoder *encoder, struct run *run, struct tally *tally)
{
    const uint64_t before = run->header->ringless_checked_ticks, now = counter_read(run->counter);
    const uint64_t dropped = __atomic_load_n(&run->header->ringless_dropped, __ATOMIC_ACQUIRE);
    run->header->ringless_checked_ticks = now;
    if (dropped <= run->ringless_reported)
        return;
    const int64_t until_ns = time_of(encoder, run, counter_read(run->counter));
    const int64_t from_ns = before && before <= now ? time_of(encoder, run, before) : until_ns - TAP_NS_PER_S;
    run->ringless_times = (struct drop_times){from_ns, until_ns};
    tally->dropped += dropped - run->ringless_reported;
    run->ringless_reported = dropped;
    add_thread(encoder, run, ringless, dropped);
}

static uint64_t drain_rings(struct encoder *encoder, struct run *run, struct tally *tally, uint64_t share)
{
    if (__atomic_load_n(&run->header->ring_count, __ATOMIC_RELAXED) != run->ring_count)
        run_refresh(run);
    uint64_t slots = 0;
    for (uint32_t i = 0; i < run->ring_count; i++)
        slots += drain_ring(encoder, run, run->rings[i], tally, share);
    report_ringless_drops(encoder, run, tally);
    finish_run(encoder, run);
    return slots;
}

uint64_t drain_run(struct encoder *encoder, struct run *run, struct tally *tally)
{
    return drain_rings(encoder, run, tally, SHARE_SLOTS);
}

void drain_run_fully(struct encoder *encoder, struct run *run, struct tally *tally)
{
    drain_rings(encoder, run, tally, run->slots);
}

void drain_heartbeat(struct encoder *encoder, const struct run *run, uint8_t flags)
{
    encoder_begin(encoder, run, flags);
    encoder_add_sending_time(encoder);
    for (uint32_t i = 0; i < run->ring_count; i++)
        if (run->rings[i]->owner_dropped)
            add_thread(encoder, run, run->rings[i]->owner, run->rings[i]->owner_dropped);
    if (run->ringless_reported)
        add_thread(encoder, run, ringless, run->ringless_reported);
    finish_run(encoder, run);
}
