/*
 * Preloaded, this makes a text file act as a PTP hardware clock. The file holds the clock's lead on the system clock
 * in ns, then the one method that the "driver" has: precise, extended or basic.
 */
#include <errno.h>
#include <linux/ptp_clock.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { QUICKEST_READ_NS = 800, QUICKEST = 2 };

static struct ptp_clock_time ptp_time(int64_t ns)
{
    return (struct ptp_clock_time){.sec = ns / 1000000000, .nsec = ns % 1000000000};
}

/* The other readings are slow and lopsided, and must be passed over. */
static void fill_reading(struct ptp_clock_time *times, unsigned index, int64_t *now_ns, int64_t lead_ns)
{
    times[0] = ptp_time(*now_ns);
    times[1] = ptp_time(*now_ns + QUICKEST_READ_NS / 2 + lead_ns);
    *now_ns += index == QUICKEST ? QUICKEST_READ_NS : 900000;
    times[2] = ptp_time(*now_ns);
}

int ioctl(int file, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    char text[64] = "", *method;
    if (_IOC_TYPE(request) != PTP_CLK_MAGIC || pread(file, text, sizeof text - 1, 0) < 0)
        return syscall(SYS_ioctl, file, request, argument);
    int64_t lead_ns = strtoll(text, &method, 10);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t now_ns = now.tv_sec * INT64_C(1000000000) + now.tv_nsec;

    if (request == PTP_SYS_OFFSET_PRECISE && strstr(method, "precise")) {
        *(struct ptp_sys_offset_precise *)argument =
            (struct ptp_sys_offset_precise){.device = ptp_time(now_ns + lead_ns), .sys_realtime = ptp_time(now_ns)};
    } else if (request == PTP_SYS_OFFSET_EXTENDED && strstr(method, "extended")) {
        struct ptp_sys_offset_extended *extended = argument;
        for (unsigned i = 0; i < extended->n_samples; i++)
            fill_reading(extended->ts[i], i, &now_ns, lead_ns);
    } else if (request == PTP_SYS_OFFSET && strstr(method, "basic")) {
        struct ptp_sys_offset *basic = argument;
        for (unsigned i = 0; i < basic->n_samples; i++)
            fill_reading(&basic->ts[2 * i], i, &now_ns, lead_ns);
    } else {
        errno = EOPNOTSUPP;
        return -1;
    }
    return 0;
}
