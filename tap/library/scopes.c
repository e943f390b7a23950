/* Enters and leaves, from HOPTAP_SCOPE and from -finstrument-functions. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tap/counter.h"
#include "tap/library/modules.h"
#include "tap/library/writer.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum { TRIAL_SLOTS = 64, TRIAL_CALLS = 128, TRIALS = 31, WAIT_STEP_NS = 100000, PATIENCE_STEPS = 50000 };

static __thread struct {
    struct module module; /* of the last function */
    uint64_t reserve;     /* slots that are left to marks, which matter more; 0 before the thread's first event */
    bool short_of_room;
} scopes __attribute__((tls_model("initial-exec")));

static struct hoptap_point overhead = {"[tap]", 0, 0};
static bool waits;

HOPTAP_API_ void __cyg_profile_func_enter(void *function, void *call_site);
HOPTAP_API_ void __cyg_profile_func_exit(void *function, void *call_site);

/* Returns the next position. */
static inline uint64_t put_slot(uint64_t *head, struct ring_record record, uint64_t ticks, uint64_t function,
                                uint64_t call_site)
{
    uint64_t position = *head;
    hoptap_writer_.slots[position & hoptap_writer_.mask] =
        (struct hoptap_slot_){ring_record_pack(record), ticks, {function, call_site}};
    __atomic_store_n(head, position + 1, __ATOMIC_RELEASE);
    return position + 1;
}

static int compare_ticks(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Runs the real hooks on a ring that nobody reads, and takes the median of several trials. */
static uint64_t measure_probe(enum ring_counter counter)
{
    static char function;
    struct hoptap_slot_ slots[TRIAL_SLOTS];
    uint64_t head = 0, trials[TRIALS];
    const struct hoptap_writer_ real = hoptap_writer_;
    void (*volatile enter)(void *, void *) = __cyg_profile_func_enter,
                                        (*volatile leave)(void *, void *) = __cyg_profile_func_exit;
    hoptap_writer_ = (struct hoptap_writer_){0, UINT64_MAX, TRIAL_SLOTS - 1, slots, &head};
    scopes.module = (struct module){(uintptr_t)&function, 1, 1};
    for (size_t i = 0; i < TRIALS; i++) {
        uint64_t start = counter_read(counter);
        for (size_t call = 0; call < TRIAL_CALLS && counter == RING_COUNTER_TSC; call++) {
            enter(&function, NULL);
            leave(&function, NULL);
        }
        /* With any other counter, an event takes the slow way, which reads it once. */
        for (size_t event = 0; event < 2 * TRIAL_CALLS && counter != RING_COUNTER_TSC; event++)
            put_slot(&head, (struct ring_record){0}, counter_read(counter), 0, 0);
        trials[i] = counter_read(counter) - start;
    }
    scopes.module = (struct module){0};
    hoptap_writer_ = real;
    qsort(trials, TRIALS, sizeof *trials, compare_ticks);
    return trials[TRIALS / 2] * 1000 / (2 * TRIAL_CALLS) | 1;
}

static void set_up_process(struct ring_file_header *file)
{
    const char *wait = secure_getenv("HOPTAP_WAIT");
    __atomic_store_n(&waits, wait && strcmp(wait, "1") == 0, __ATOMIC_RELAXED);
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual); /* a handler's events must not go to the trial's ring */
    __atomic_store_n(&file->probe_milliticks, measure_probe(file->counter), __ATOMIC_RELEASE);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
}

static uint64_t free_slots(const struct ring_control *ring)
{
    return __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE) + hoptap_writer_.mask + 1 - ring->head;
}

/* Once room has run out, half the ring must be free: so there are a few long gaps and not many short ones. */
static bool make_room(const struct ring_control *ring, bool *waited)
{
    scopes.short_of_room |= free_slots(ring) <= 2 * scopes.reserve;
    for (int step = 0; scopes.short_of_room && free_slots(ring) <= hoptap_writer_.mask / 2; step++) {
        if (step == PATIENCE_STEPS)
            __atomic_store_n(&waits, false, __ATOMIC_RELAXED);
        if (!__atomic_load_n(&waits, __ATOMIC_RELAXED))
            return false;
        syscall(SYS_nanosleep, &(struct timespec){0, WAIT_STEP_NS}, NULL); /* no point of cancellation */
        *waited = true;
    }
    scopes.short_of_room = false;
    return hoptap_find_room_(3);
}

static uint32_t module_number(uint64_t function, bool *asked)
{
    const struct module *module = hoptap_find_module_(function);
    if (!module) {
        *asked = true;
        module = hoptap_add_module_(function);
    }
    if (module && module->number)
        scopes.module = *module;
    return module ? module->number : 0;
}

/* Whatever takes long here is recorded as overhead, for the profile to take out. */
static bool write_with_care(uint8_t kind, struct hoptap_point *point, uint64_t function, uint64_t call_site)
{
    const struct ring_loan *loan = hoptap_loan_();
    uint64_t *head = &loan->ring->head;
    uint64_t ticks = counter_read(loan->file->counter);
    bool took_long = !__atomic_load_n(&loan->file->probe_milliticks, __ATOMIC_ACQUIRE) || (point && !point->number);
    scopes.reserve = (hoptap_writer_.mask + 1) / 16;
    if (!loan->file->probe_milliticks)
        set_up_process(loan->file);
    uint32_t number = point ? hoptap_point_number_(point) : module_number(function, &took_long);
    if (!number || !make_room(loan->ring, &took_long))
        return false;
    uint32_t overhead_number = took_long ? hoptap_point_number_(&overhead) : 0;
    if (overhead_number) {
        put_slot(head, (struct ring_record){overhead_number, TAP_RECORD_ENTER, TAP_SCOPE_OVERHEAD}, ticks, 0, 0);
        ticks = counter_read(loan->file->counter);
        put_slot(head, (struct ring_record){overhead_number, TAP_RECORD_LEAVE, TAP_SCOPE_OVERHEAD}, ticks, 0, 0);
        ticks = counter_read(loan->file->counter);
    }
    put_slot(head, (struct ring_record){number, kind, point ? 0 : TAP_SCOPE_ADDRESS}, ticks, function, call_site);
    return true;
}

/* Gives up the claim. */
__attribute__((noinline)) static void write_slowly(uint8_t kind, struct hoptap_point *point, uint64_t function,
                                                   uint64_t call_site)
{
    int saved_errno = errno;
    if (!write_with_care(kind, point, function, call_site))
        hoptap_drop_();
    errno = saved_errno;
    hoptap_release_(*hoptap_writer_.head);
}

/* An interrupting handler loses its enters and its leaves alike, so the stack stays whole. */
__attribute__((cold, noinline)) static void write_unclaimed(uint8_t kind, struct hoptap_point *point, uint64_t function,
                                                            uint64_t call_site)
{
    if (!hoptap_is_attaching_() && hoptap_claim_slowly_())
        write_slowly(kind, point, function, call_site);
}

/* Gives up the claim. */
ALWAYS_INLINE void write_claimed(uint64_t *head, struct ring_record record, struct hoptap_point *point,
                                 uint64_t function, uint64_t call_site)
{
    if (UNLIKELY(!record.point || !scopes.reserve || *head + scopes.reserve >= hoptap_writer_.limit))
        write_slowly(record.kind, point, function, call_site);
    else
        hoptap_release_(put_slot(head, record, counter_read(RING_COUNTER_TSC), function, call_site));
}

/* Apart, so that the usual way calls nothing and has no registers to save. */
__attribute__((noinline)) static void write_in_other_module(uint8_t kind, uint64_t function, uint64_t call_site)
{
    const struct module *module = hoptap_find_module_(function);
    if (module)
        scopes.module = *module;
    const struct ring_record record = {module ? module->number : 0, kind, TAP_SCOPE_ADDRESS};
    write_claimed(hoptap_writer_.head, record, NULL, function, call_site);
}

ALWAYS_INLINE void write_function(uint8_t kind, uint64_t function, uint64_t call_site)
{
    uint64_t *head = hoptap_writer_.head;
    if (!hoptap_claim_(head))
        write_unclaimed(kind, NULL, function, call_site);
    else if (UNLIKELY(function - scopes.module.start >= scopes.module.size))
        write_in_other_module(kind, function, call_site);
    else
        write_claimed(head, (struct ring_record){scopes.module.number, kind, TAP_SCOPE_ADDRESS}, NULL, function,
                      call_site);
}

ALWAYS_INLINE void write_block(uint8_t kind, struct hoptap_point *point)
{
    uint64_t *head = hoptap_writer_.head;
    if (hoptap_claim_(head))
        write_claimed(head, (struct ring_record){__atomic_load_n(&point->number, __ATOMIC_ACQUIRE), kind}, point, 0, 0);
    else
        write_unclaimed(kind, point, 0, 0);
}

void __cyg_profile_func_enter(void *function, void *call_site)
{
    write_function(TAP_RECORD_ENTER, (uintptr_t)function, (uintptr_t)call_site);
}

void __cyg_profile_func_exit(void *function, void *call_site)
{
    write_function(TAP_RECORD_LEAVE, (uintptr_t)function, (uintptr_t)call_site);
}

void hoptap_enter(struct hoptap_point *point)
{
    write_block(TAP_RECORD_ENTER, point);
}

void hoptap_leave(struct hoptap_point *point)
{
    write_block(TAP_RECORD_LEAVE, point);
}
