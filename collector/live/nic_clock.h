/* Turns the ticks in a NIC's receive stamps into UTC, the same way for all of its queues. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "collector/live/calibration.h"
#include "collector/source.h"

/* False if the NIC's clock cannot be read now. */
typedef bool tick_reader(void *context, uint64_t *ticks);

struct nic_clock {
    tick_reader *read_ticks; /* NULL: calibrated from when packets arrive */
    void *context;
    pthread_mutex_t lock;
    atomic_uint version; /* of the map; changed only under the lock */
    struct calibration calibration;
    int64_t calibrated_ns; /* on the steady clock */
};

/* One queue's view of the clock. Starts zeroed but for `clock`. */
struct nic_clock_view {
    struct nic_clock *clock;
    unsigned version;
    struct tick_map map;
    struct tick_sample arrival; /* the narrowest since the last calibration, if `latest_ns` is set */
};

/* With a reader, takes a fraction of a second to calibrate. */
void nic_clock_start(struct nic_clock *clock, tick_reader *read_ticks, void *context);
/* Recalibrates if that is due, and fills in the status's stamp and errors. */
void nic_clock_maintain(struct nic_clock_view *view, struct source_status *status);
/* Before each burst. Never waits. */
void nic_clock_refresh(struct nic_clock_view *view);
/* The queue was empty at `empty_ns`, and held a packet with these ticks at `now_ns`. */
void nic_clock_note_arrival(struct nic_clock_view *view, uint64_t ticks, int64_t empty_ns, int64_t now_ns);

/* What the kernel says of the system's clock against UTC, or ERROR_UNKNOWN if nothing synchronises it. */
int64_t system_clock_error_ns(void);

/* Without a calibration, or with ticks that cannot be right, the packet takes the poll time and is labelled so. */
static inline void nic_clock_stamp(const struct nic_clock_view *view, uint64_t ticks, int64_t now_ns,
                                   struct packet *packet)
{
    int64_t time_ns = view->map.is_valid ? tick_map_time(&view->map, ticks) : TIME_NONE;
    bool is_plausible = time_ns > now_ns - 60 * NS_PER_S && time_ns < now_ns + 2 * NS_PER_MS;
    packet->time_ns = is_plausible ? time_ns : now_ns;
    packet->stamp = is_plausible ? STAMP_HARDWARE : STAMP_POLL;
}
