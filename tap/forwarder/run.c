#include "tap/forwarder/run.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tap/forwarder/report.h"
#include "tap/ringless.h"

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

static struct run *create_run(int file, const char *name)
{
    struct run *run = calloc(1, sizeof *run);
    if (!run)
        return NULL;
    snprintf(run->name, sizeof run->name, "%s", name);
    run->file = file;
    return run;
}

struct run *run_open(int file, const char *name)
{
    if (file < 0)
        return NULL;
    /* The directory's lock is not enough, since a file may outlive its directory. */
    struct run *run = fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) ? NULL : create_run(file, name);
    int failure = errno;
    if (!run)
        close(file);
    errno = failure;
    return run;
}

struct run *run_attach(int segment, const char *name)
{
    struct run *run = create_run(-1, name);
    if (run && (run->attached = hoptap_ringless_attach_(segment))) {
        run->segment = segment;
        return run;
    }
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

/* False until the program has finished it. */
static bool read_header(const struct run *run, struct ring_file_header *header)
{
    *header = (struct ring_file_header){0};
    if (run->attached && __atomic_load_n(&run->attached->magic, __ATOMIC_ACQUIRE))
        *header = *run->attached;
    else if (!run->attached && pread(run->file, &header->magic, sizeof header->magic, 0) > 0 && header->magic &&
             pread(run->file, header, sizeof *header, 0) != sizeof *header)
        header->magic = ~RING_MAGIC;
    return header->magic;
}

static void map_header(struct run *run)
{
    struct ring_file_header header;
    if (!read_header(run, &header))
        return;
    if (header.magic != RING_MAGIC)
        refuse(run, "it is no ring file");
    else if (header.version != RING_VERSION)
        refuse(run, "its format is not version 1; is this hoptapd older than the program's libhoptap?");
    else if (!ring_slots_valid(header.slots) || header.counter >= RING_COUNTERS)
        refuse(run, "its header is damaged");
    else if (!(run->header = run->attached ? run->attached : map_part(run, 0, RING_FIRST_AT)))
        refuse(run, "it cannot be mapped");
    if (run->refused)
        return;
    run->id = header.run;
    run->pid = header.pid;
    run->slots = header.slots;
    run->counter = header.counter;
    memcpy(run->process, header.process, sizeof run->process - 1);
    memcpy(run->build, header.build, sizeof run->build - 1);
    if (run->attached)
        report(
            "%s (pid %u) has no ring file: %s; its marks are dropped and counted, with those of any other such program",
            run->process, run->pid, strerror((int)header.failure));
    else if (run->counter == RING_COUNTER_MONOTONIC)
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
        run->rings[run->ring_count++] = ring;
    }
}

void run_close(struct run *run)
{
    for (uint32_t i = 0; i < run->ring_count; i++)
        munmap(run->rings[i], ring_bytes(run->slots));
    if (run->attached)
        shmdt(run->attached);
    else if (run->header)
        munmap(run->header, RING_FIRST_AT);
    if (run->file >= 0)
        close(run->file);
    free(run);
}
