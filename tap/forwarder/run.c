#include "tap/forwarder/run.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tap/counter.h"
#include "tap/forwarder/calibration.h"
#include "tap/forwarder/report.h"

static size_t page_bytes;

/* The lost page reads as zeros from now on, which the checks on a ring take for damage. */
static void replace_lost_page(int number, siginfo_t *fault, void *context)
{
    (void)context;
    char *page = (char *)fault->si_addr - (uintptr_t)fault->si_addr % page_bytes;
    if (fault->si_code != BUS_ADRERR ||
        mmap(page, page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

void run_survive_truncation(void)
{
    page_bytes = sysconf(_SC_PAGESIZE);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO}, NULL);
}

struct run *run_open(int directory, const char *name)
{
    struct run *run = calloc(1, sizeof *run);
    if (!run)
        return NULL;
    snprintf(run->name, sizeof run->name, "%s", name);
    run->file = openat(directory, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (run->file >= 0)
        return run;
    free(run);
    return NULL;
}

static void *map_part(const struct run *run, uint64_t offset, size_t length)
{
    struct stat status;
    if (fstat(run->file, &status) || (uint64_t)status.st_size < offset + length)
        return NULL;
    void *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, run->file, offset);
    return memory == MAP_FAILED ? NULL : memory;
}

static void refuse(struct run *run, const char *why)
{
    report("ignoring %s: %s", run->name, why);
    run->refused = true;
}

static void map_header(struct run *run)
{
    struct ring_file_header header;
    if (pread(run->file, &header.magic, sizeof header.magic, 0) != sizeof header.magic || !header.magic)
        return;
    if (pread(run->file, &header, sizeof header, 0) != sizeof header || header.magic != RING_MAGIC)
        refuse(run, "it is no ring file");
    else if (header.version != RING_VERSION)
        refuse(run, "its format is not version 1; is this hoptapd older than the program's libhoptap?");
    else if (!ring_slots_valid(header.slots) || header.counter >= RING_COUNTERS)
        refuse(run, "its header is damaged");
    else if (!(run->header = map_part(run, 0, RING_FIRST_AT)))
        refuse(run, "it cannot be mapped");
    if (run->refused)
        return;
    run->id = header.run;
    run->pid = header.pid;
    run->slots = header.slots;
    run->counter = header.counter;
    memcpy(run->process, header.process, sizeof run->process - 1);
    memcpy(run->build, header.build, sizeof run->build - 1);
    if (run->counter == RING_COUNTER_MONOTONIC)
        report("%s (pid %u) times its marks with clock_gettime, not the TSC", run->process, run->pid);
}

void run_refresh(struct run *run)
{
    if (!run->header && !run->refused)
        map_header(run);
    if (!run->header)
        return;
    uint32_t count = __atomic_load_n(&run->header->ring_count, __ATOMIC_ACQUIRE);
    while (run->ring_count < count && run->ring_count < RING_MAX_RINGS) {
        struct ring_control *ring = map_part(run, ring_offset(run->slots, run->ring_count), ring_bytes(run->slots));
        if (!ring) {
            if (!run->unmapped_reported)
                report("cannot map a ring of %s (pid %u), so its marks are not forwarded; it is cut short, or memory "
                       "is limited",
                       run->process, run->pid);
            run->unmapped_reported = true;
            return;
        }
        /* A restart is the way to follow a clock that was set back. */
        if (ring->last_time_ns > tap_clock_ns(CLOCK_REALTIME) + CALIBRATION_STEP_NS)
            ring->last_time_ns = 0;
        run->rings[run->ring_count++] = ring;
    }
}

void run_close(struct run *run)
{
    for (uint32_t i = 0; i < run->ring_count; i++)
        munmap(run->rings[i], ring_bytes(run->slots));
    if (run->header)
        munmap(run->header, RING_FIRST_AT);
    close(run->file);
    free(run);
}
