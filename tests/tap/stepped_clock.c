/* Preloaded, this puts CLOCK_REALTIME ahead by the i64 of nanoseconds in the file $CLOCK_LEAD, which may change. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

static const volatile int64_t *lead_ns;
static int (*true_gettime)(clockid_t, struct timespec *);

__attribute__((constructor)) static void set_up(void)
{
    true_gettime = dlsym(RTLD_NEXT, "clock_gettime");
    const char *path = getenv("CLOCK_LEAD");
    if (!path)
        abort();
    lead_ns = mmap(NULL, sizeof *lead_ns, PROT_READ, MAP_SHARED, open(path, O_RDONLY | O_CLOEXEC), 0);
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    int failure = true_gettime(clock, time);
    if (!failure && clock == CLOCK_REALTIME) {
        int64_t ns = time->tv_sec * INT64_C(1000000000) + time->tv_nsec + *lead_ns;
        *time = (struct timespec){ns / 1000000000, ns % 1000000000};
    }
    return failure;
}
