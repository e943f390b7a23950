#include "collector/live/nic_clock.h"

#include <sys/timex.h>

#include "base/log.h"

#define INTERVAL_NS (200 * NS_PER_MS)
#define DELIVERY_NS (5 * NS_PER_US) /* the allowance from a NIC's stamp until a poll can see the packet */

enum { READS_PER_SAMPLE = 8, STARTING_SAMPLES = 4 };

static bool is_narrower(const struct tick_sample *sample, const struct tick_sample *best)
{
    return !best->latest_ns || sample->latest_ns - sample->earliest_ns < best->latest_ns - best->earliest_ns;
}

static struct tick_sample read_sample(const struct nic_clock *clock)
{
    struct tick_sample best = {0};
    for (int i = 0; i < READS_PER_SAMPLE; i++) {
        struct tick_sample sample = {.earliest_ns = clock_utc_ns()};
        bool was_read = clock->read_ticks(clock->context, &sample.ticks);
        sample.latest_ns = clock_utc_ns();
        if (was_read && is_narrower(&sample, &best))
            best = sample;
    }
    return best;
}

static void calibrate(struct nic_clock *clock, struct tick_sample sample)
{
    if (!sample.latest_ns)
        return;
    calibration_add(&clock->calibration, sample);
    clock->calibrated_ns = clock_steady_ns();
    atomic_fetch_add_explicit(&clock->version, 1, memory_order_relaxed);
}

void nic_clock_start(struct nic_clock *clock, tick_reader *read_ticks, void *context)
{
    *clock = (struct nic_clock){.read_ticks = read_ticks, .context = context, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (int i = 0; read_ticks && i < STARTING_SAMPLES; i++) {
        clock_sleep_ns(i ? INTERVAL_NS / 2 : 0);
        calibrate(clock, read_sample(clock));
    }
}

void nic_clock_maintain(struct nic_clock_view *view, struct source_status *status)
{
    struct nic_clock *clock = view->clock;
    const struct calibration *calibration = &clock->calibration;
    pthread_mutex_lock(&clock->lock);
    uint64_t earlier_steps = calibration->steps;
    if (clock_steady_ns() - clock->calibrated_ns >= INTERVAL_NS)
        calibrate(clock, clock->read_ticks ? read_sample(clock) : view->arrival);
    view->arrival.latest_ns = 0; /* or it could be older than what another queue adds next */
    bool has_stepped = calibration->steps != earlier_steps, is_valid = calibration->map.is_valid;
    int64_t error_ns = is_valid ? calibration_error_ns(calibration, clock_utc_ns()) : ERROR_UNKNOWN;
    pthread_mutex_unlock(&clock->lock);

    if (has_stepped)
        log_warning("source %s: the NIC's clock or the system's jumped; times are coarse until it is calibrated again",
                    status->name);
    int64_t system_ns = system_clock_error_ns();
    status->stamp = is_valid ? STAMP_HARDWARE : STAMP_POLL;
    status->calibration_error_ns = error_ns;
    status->error_ns = is_valid && system_ns != ERROR_UNKNOWN ? error_ns + system_ns : ERROR_UNKNOWN;
}

void nic_clock_refresh(struct nic_clock_view *view)
{
    struct nic_clock *clock = view->clock;
    if (view->version == atomic_load_explicit(&clock->version, memory_order_relaxed) ||
        pthread_mutex_trylock(&clock->lock))
        return;
    view->map = clock->calibration.map;
    view->version = atomic_load_explicit(&clock->version, memory_order_relaxed);
    pthread_mutex_unlock(&clock->lock);
}

void nic_clock_note_arrival(struct nic_clock_view *view, uint64_t ticks, int64_t empty_ns, int64_t now_ns)
{
    struct tick_sample sample = {ticks, empty_ns - DELIVERY_NS, now_ns};
    if (is_narrower(&sample, &view->arrival))
        view->arrival = sample;
}

int64_t system_clock_error_ns(void)
{
    struct timex state = {0};
    int result = adjtimex(&state);
    return result < 0 || result == TIME_ERROR ? ERROR_UNKNOWN : (state.esterror + 1) * NS_PER_US;
}
