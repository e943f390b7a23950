#include "tap/forwarder/reference.h"

#include <fcntl.h>
#include <linux/ptp_clock.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/timex.h>

#include "tap/counter.h"
#include "tap/forwarder/report.h"

enum { SYSTEM_READINGS = 16, DEVICE_READINGS = 5 };

/* How far the device is ahead of the system clock. */
struct lead {
    int64_t ns, uncertainty_ns;
};

static int64_t ptp_ns(struct ptp_clock_time time)
{
    return time.sec * TAP_NS_PER_S + time.nsec;
}

static void keep_tightest(struct lead *best, int64_t before_ns, int64_t device_ns, int64_t after_ns)
{
    int64_t half_ns = (after_ns - before_ns + 1) / 2;
    if (after_ns >= before_ns && half_ns < best->uncertainty_ns)
        *best = (struct lead){device_ns - (before_ns + half_ns), half_ns};
}

/* By the best method that the driver has. */
static int read_lead(int device, struct lead *lead)
{
    *lead = (struct lead){0, INT64_MAX};
    struct ptp_sys_offset_precise precise = {0};
    struct ptp_sys_offset_extended extended = {.n_samples = DEVICE_READINGS};
    struct ptp_sys_offset basic = {.n_samples = DEVICE_READINGS};
    if (ioctl(device, PTP_SYS_OFFSET_PRECISE, &precise) == 0) {
        *lead = (struct lead){ptp_ns(precise.device) - ptp_ns(precise.sys_realtime), 0};
    } else if (ioctl(device, PTP_SYS_OFFSET_EXTENDED, &extended) == 0) {
        for (int i = 0; i < DEVICE_READINGS; i++)
            keep_tightest(lead, ptp_ns(extended.ts[i][0]), ptp_ns(extended.ts[i][1]), ptp_ns(extended.ts[i][2]));
    } else if (ioctl(device, PTP_SYS_OFFSET, &basic) == 0) {
        for (int i = 0; i < 2 * DEVICE_READINGS; i += 2)
            keep_tightest(lead, ptp_ns(basic.ts[i]), ptp_ns(basic.ts[i + 1]), ptp_ns(basic.ts[i + 2]));
    }
    return lead->uncertainty_ns == INT64_MAX ? -1 : 0;
}

/* PTP clocks usually keep TAI. A wrong guess would put every mark 37 s out, so the system clock must bear it out. */
static int find_utc_offset(struct reference *reference, int64_t lead_ns)
{
    struct timex kernel = {0};
    adjtimex(&kernel);
    if (llabs(lead_ns - kernel.tai * TAP_NS_PER_S) < TAP_NS_PER_S / 2)
        reference->options.utc_offset_ns = kernel.tai * TAP_NS_PER_S;
    else if (llabs(lead_ns) < TAP_NS_PER_S / 2)
        reference->options.utc_offset_ns = 0;
    else
        return report("%s is %.3f s ahead of the system clock, but the kernel's TAI offset is %d s; give --utc-offset",
                      reference->options.device, (double)lead_ns / TAP_NS_PER_S, kernel.tai);
    return 0;
}

int reference_open(struct reference *reference, const struct reference_options *options)
{
    *reference = (struct reference){*options, -1};
    if (!options->device)
        return 0;
    reference->device = open(options->device, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct lead lead;
    if (reference->device < 0)
        return report("cannot open the clock %s: %m", options->device);
    if (read_lead(reference->device, &lead))
        return report("%s is not a PTP hardware clock: %m", options->device);
    return options->utc_offset_ns == NOT_GIVEN ? find_utc_offset(reference, lead.ns) : 0;
}

static uint64_t read_in_order(enum ring_counter counter)
{
#ifdef __x86_64__
    __builtin_ia32_lfence();
#endif
    return counter_read(counter);
}

/* The reading that the counter brackets most tightly was not interrupted. */
static struct clock_sample sample_system_clock(enum ring_counter counter)
{
    struct clock_sample best = {0};
    uint64_t tightest = UINT64_MAX;
    for (int i = 0; i < SYSTEM_READINGS; i++) {
        int64_t outer_ns = tap_clock_ns(CLOCK_REALTIME);
        uint64_t before = read_in_order(counter);
        int64_t time_ns = tap_clock_ns(CLOCK_REALTIME);
        uint64_t width = read_in_order(counter) - before;
        outer_ns = llabs(tap_clock_ns(CLOCK_REALTIME) - outer_ns);
        if ((uint64_t)outer_ns < tightest) {
            tightest = outer_ns;
            best = (struct clock_sample){before + width / 2, time_ns, (outer_ns + 1) / 2};
        }
    }
    return best;
}

int reference_sample(const struct reference *reference, enum ring_counter counter, struct clock_sample *sample)
{
    struct lead lead;
    if (reference->device >= 0 && read_lead(reference->device, &lead))
        return -1;
    *sample = sample_system_clock(counter);
    if (reference->device >= 0) {
        sample->time_ns += lead.ns - reference->options.utc_offset_ns;
        sample->uncertainty_ns += lead.uncertainty_ns;
    }
    return 0;
}

int64_t reference_error_ns(const struct reference *reference)
{
    if (reference->options.error_ns != NOT_GIVEN)
        return reference->options.error_ns;
    if (reference->device >= 0)
        return 0;
    struct timex kernel = {0};
    if (adjtimex(&kernel) < 0 || kernel.status & STA_UNSYNC)
        return -1;
    return (kernel.esterror > 0 ? kernel.esterror : 1) * 1000; /* the kernel keeps whole microseconds */
}
