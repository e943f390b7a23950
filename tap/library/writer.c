/* A thread's side of its ring. Once `attach` has run, nothing here locks, allocates or enters the kernel. */
#include "tap/library/writer.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tap/counter.h"
#include "tap/library/process.h"

enum { MAX_NAME_BYTES = RING_NAME_BYTES - 1, MAX_ID_DIGITS = 20 };

struct thread {
    struct ring_loan loan;
    enum ring_counter counter;
    bool attached, attaching;
    bool owes_record; /* of its drops, or of its taking over the ring */
    int failure;
    uint64_t room_until; /* the position up to which the ring is known to be free */
    uint64_t dropped;
    uint64_t unclaimed, unreported; /* drops for want of the claim; and those of them that the file does not have yet */
    uint64_t dropped_at_takeover;
    struct ring_owner owner;
};

static uint64_t no_head = HOPTAP_CLAIMED - 1; /* which no position equals */
__thread struct hoptap_writer_ hoptap_writer_
    __attribute__((aligned(64), tls_model("initial-exec"))) = {.position = HOPTAP_CLAIMED, .head = &no_head};
static __thread struct thread self __attribute__((tls_model("initial-exec")));

void hoptap_forget_ring_(void)
{
    hoptap_writer_.position = HOPTAP_CLAIMED;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    hoptap_writer_ = (struct hoptap_writer_){.position = HOPTAP_CLAIMED, .head = &no_head};
    self = (struct thread){0};
}

const struct ring_loan *hoptap_loan_(void)
{
    return &self.loan;
}

static uint64_t head(void)
{
    return *hoptap_writer_.head;
}

static void publish(uint64_t position)
{
    __atomic_store_n(hoptap_writer_.head, position, __ATOMIC_RELEASE); /* the forwarder acquires */
}

static struct hoptap_slot_ *slot_at(uint64_t position)
{
    return &hoptap_writer_.slots[position & hoptap_writer_.mask];
}

static void write_thread_record(void)
{
    struct hoptap_slot_ *slot = slot_at(head());
    uint8_t flags = self.loan.used_before ? RING_THREAD_NEW_OWNER : 0;
    slot->header = ring_record_pack((struct ring_record){self.owner.tid, TAP_RECORD_THREAD, flags, sizeof slot->body});
    slot->ticks = self.loan.used_before ? self.dropped_at_takeover : self.loan.ring->dropped;
    memcpy(slot->body, self.owner.name, sizeof slot->body);
    publish(head() + 1);
    self.owes_record = self.loan.used_before && self.dropped;
    self.loan.used_before = false;
}

/* Reads the forwarder's position, which costs a cache miss: so only when the room known of is used up. */
static bool find_room(uint32_t slot_count)
{
    self.room_until = __atomic_load_n(&self.loan.ring->tail, __ATOMIC_ACQUIRE) + hoptap_writer_.mask + 1;
    while (self.owes_record && head() + 1 + slot_count <= self.room_until)
        write_thread_record();
    if (self.owes_record)
        return false;
    hoptap_writer_.limit = self.counter == RING_COUNTER_TSC ? self.room_until : 0;
    return head() + slot_count <= self.room_until;
}

static void drop(void)
{
    self.dropped++;
    self.owes_record = true;
    hoptap_writer_.limit = 0;
    __atomic_store_n(&self.loan.ring->dropped, self.loan.ring->dropped + 1, __ATOMIC_RELEASE);
}

bool hoptap_find_room_(uint32_t slot_count)
{
    return find_room(slot_count);
}

void hoptap_drop_(void)
{
    drop();
}

/* Safe in a signal handler. */
static void report_unclaimed(void)
{
    if (self.loan.file)
        __atomic_fetch_add(&self.loan.file->ringless_dropped,
                           __atomic_exchange_n(&self.unreported, 0, __ATOMIC_RELAXED), __ATOMIC_RELAXED);
}

__attribute__((cold, noinline)) static void attach(void)
{
    int saved_errno = errno;
    self.attached = self.attaching = true; /* first, since the set-up may call something that marks */
    self.owner.tid = syscall(SYS_gettid);
    prctl(PR_GET_NAME, self.owner.name);
    struct ring_loan loan = {0};
    self.failure = hoptap_borrow_ring_(&self.owner, &loan);
    self.loan = loan;
    if (loan.ring) {
        self.counter = loan.file->counter;
        self.owes_record = loan.used_before;
        self.dropped_at_takeover = loan.ring->dropped;
        hoptap_writer_ = (struct hoptap_writer_){.position = HOPTAP_CLAIMED,
                                                 .mask = loan.file->slots - 1,
                                                 .slots = ring_slots(loan.ring),
                                                 .head = &loan.ring->head};
        counter_read(self.counter); /* maps the vDSO's pages */
        find_room(0);
        hoptap_release_(head());
    }
    self.attaching = false;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    report_unclaimed();
    errno = saved_errno;
}

int hoptap_prepare(void)
{
    /* With any other position, this has interrupted an inlined mark, which is about to put that back. */
    if (!self.attached && hoptap_writer_.position == HOPTAP_CLAIMED)
        attach();
    return self.failure;
}

bool hoptap_is_attaching_(void)
{
    return self.attaching;
}

__attribute__((cold, noinline)) bool hoptap_claim_slowly_(void)
{
    hoptap_prepare();
    const uint64_t position = hoptap_writer_.position;
    if (self.loan.ring && position <= self.room_until) {
        hoptap_writer_.position = HOPTAP_CLAIMED;
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        /* A mark inlined from an older header makes no claim, and if it is interrupted it may leave the head behind. */
        if (head() < position)
            publish(position);
        return true;
    }
    __atomic_fetch_add(&self.unclaimed, 1, __ATOMIC_RELAXED);
    __atomic_fetch_add(&self.unreported, 1, __ATOMIC_RELAXED);
    report_unclaimed();
    return false;
}

uint64_t hoptap_dropped(void)
{
    return self.dropped + self.unclaimed;
}

/* Texts are short, and a memcpy of unknown length would cost more than the rest of the mark. */
static inline uint8_t *put_text(uint8_t *at, const char *text, size_t length)
{
    *at++ = length;
    if (length >= 8) {
        for (size_t done = 0; done + 8 < length; done += 8)
            memcpy(at + done, text + done, 8);
        memcpy(at + length - 8, text + length - 8, 8);
    } else if (length >= 4) {
        memcpy(at, text, 4);
        memcpy(at + length - 4, text + length - 4, 4);
    } else if (length) {
        at[0] = text[0];
        at[length / 2] = text[length / 2];
        at[length - 1] = text[length - 1];
    }
    return at + length;
}

static size_t name_length(const char *name)
{
    return name ? strnlen(name, MAX_NAME_BYTES) : 0;
}

uint8_t *hoptap_add_entry_(uint16_t length, uint32_t *number)
{
    uint32_t entry_bytes = (sizeof length + length + RING_POINT_UNIT - 1) & -RING_POINT_UNIT;
    uint32_t *used = &self.loan.file->table_bytes;
    uint32_t start = __atomic_load_n(used, __ATOMIC_RELAXED);
    do {
        if (start + entry_bytes > RING_TABLE_BYTES)
            return NULL;
    } while (!__atomic_compare_exchange_n(used, &start, start + entry_bytes, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    *number = start / RING_POINT_UNIT;
    return mempcpy((uint8_t *)self.loan.file + RING_TABLE_AT + start, &length, sizeof length);
}

/* Returns the new entry's number, or 0 if the table is full. Threads that race make an entry each. */
__attribute__((cold, noinline)) static uint64_t declare_point(struct hoptap_point *point, uint64_t signature,
                                                              const struct hoptap_value *fields, size_t count)
{
    uint16_t length = 2 + name_length(point->name);
    for (size_t i = 0; i < count; i++)
        length += 2 + name_length(fields[i].name);
    uint32_t number;
    uint8_t *at = hoptap_add_entry_(length, &number);
    if (!at)
        return 0;
    at = put_text(at, point->name, name_length(point->name));
    *at++ = count;
    for (size_t i = 0; i < count; i++) {
        *at++ = fields[i].type;
        at = put_text(at, fields[i].name, name_length(fields[i].name));
    }
    __atomic_store_n(&point->signature, signature, __ATOMIC_RELAXED);
    __atomic_store_n(&point->number, number, __ATOMIC_RELEASE);
    return number;
}

uint32_t hoptap_point_number_(struct hoptap_point *point)
{
    uint64_t number = __atomic_load_n(&point->number, __ATOMIC_ACQUIRE);
    return number ? number : declare_point(point, 1, NULL, 0);
}

static size_t text_length(const struct hoptap_value *value)
{
    return value->length < TAP_MAX_TEXT_BYTES ? value->length : TAP_MAX_TEXT_BYTES;
}

static inline uint8_t *put_values(uint8_t *at, const struct hoptap_value *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i].type == HOPTAP_TYPE_TEXT) {
            at = put_text(at, values[i].as.text, text_length(&values[i]));
        } else {
            uint64_t number = htole64(values[i].as.number);
            at = mempcpy(at, &number, sizeof number);
        }
    }
    return at;
}

static size_t value_bytes(const struct hoptap_value *value)
{
    return value->type == HOPTAP_TYPE_TEXT ? 1 + text_length(value) : sizeof(uint64_t);
}

static bool is_plain_id(const struct hoptap_value *id)
{
    return id->type == HOPTAP_TYPE_TEXT || hoptap_is_numeric_id_(*id);
}

/* The IDs are plain. Gives up the claim if it succeeds. */
static inline __attribute__((always_inline)) bool
write_mark(struct hoptap_point *point, uint64_t ticks, const struct hoptap_value *values, size_t id_count, size_t count)
{
    uint8_t flags = values[0].type == HOPTAP_TYPE_TEXT ? TAP_MARK_TEXT_ID : 0;
    size_t body_bytes = value_bytes(&values[0]);
    if (id_count == 2) {
        flags |= TAP_MARK_HAS_LINK | (values[1].type == HOPTAP_TYPE_TEXT ? TAP_MARK_TEXT_LINK : 0);
        body_bytes += value_bytes(&values[1]);
    }
    uint64_t signature = 1;
    for (size_t i = id_count; i < count; i++) {
        if (values[i].type < HOPTAP_TYPE_I64 || values[i].type > HOPTAP_TYPE_TEXT)
            return false;
        signature = signature << 3 | values[i].type;
        body_bytes += value_bytes(&values[i]);
    }
    uint64_t number = __atomic_load_n(&point->number, __ATOMIC_ACQUIRE);
    if (!number)
        number = declare_point(point, signature, values + id_count, count - id_count);
    if (!number || __atomic_load_n(&point->signature, __ATOMIC_RELAXED) != signature ||
        body_bytes > RING_MAX_BODY_BYTES)
        return false;
    uint32_t slot_count = ring_record_slots(body_bytes);
    uint64_t position = head();
    if (self.owes_record || position + slot_count > self.room_until) {
        if (!find_room(slot_count))
            return false;
        position = head();
    }

    struct hoptap_slot_ *slot = slot_at(position);
    slot->header = ring_record_pack((struct ring_record){number, TAP_RECORD_MARK, flags, body_bytes});
    slot->ticks = ticks;
    put_values((uint8_t *)slot + RING_BODY_AT, values, count);
    publish(position + slot_count);
    hoptap_release_(position + slot_count);
    return true;
}

static struct hoptap_value spell_negative(uint64_t number, char digits[MAX_ID_DIGITS])
{
    char *end = digits + MAX_ID_DIGITS, *first = end;
    for (uint64_t rest = -number; rest; rest /= 10)
        *--first = '0' + rest % 10;
    *--first = '-';
    return hoptap_bytes_(NULL, hoptap_text_at_(first, end - first));
}

__attribute__((cold)) static bool write_with_negative_id(struct hoptap_point *point, uint64_t ticks,
                                                         const struct hoptap_value *values, size_t id_count,
                                                         size_t count)
{
    struct hoptap_value spelled[2 + HOPTAP_MAX_FIELDS] = {0};
    char digits[2][MAX_ID_DIGITS];
    memcpy(spelled, values, count * sizeof *values);
    for (size_t i = 0; i < id_count; i++) {
        if (is_plain_id(&values[i]))
            continue;
        if (values[i].type != HOPTAP_TYPE_I64)
            return false;
        spelled[i] = spell_negative(values[i].as.number, digits[i]);
    }
    return write_mark(point, ticks, spelled, id_count, count);
}

void hoptap_write(struct hoptap_point *point, unsigned flags, const struct hoptap_value *values, size_t count)
{
    if (!hoptap_claim_(hoptap_writer_.head) && !hoptap_claim_slowly_())
        return;
    uint64_t ticks = counter_read(self.counter);
    size_t id_count = flags & HOPTAP_HAS_LINK ? 2 : 1;
    bool written = count >= id_count && count <= id_count + HOPTAP_MAX_FIELDS;
    if (written && is_plain_id(&values[0]) && is_plain_id(&values[id_count - 1]))
        written = write_mark(point, ticks, values, id_count, count);
    else if (written)
        written = write_with_negative_id(point, ticks, values, id_count, count);
    if (written)
        return;
    drop();
    hoptap_release_(head());
}
