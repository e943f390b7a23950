#include "tap/library/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "tap/counter.h"

enum { DEFAULT_SLOTS = 65536, BUILD_ID_BYTES_SHOWN = 6 };

static bool tsc_is_trustworthy(void)
{
#ifdef __x86_64__
    /* The kernel withdraws the TSC from this list once it has seen it stop, or differ between cores. */
    char sources[256] = "";
    int file = open("/sys/devices/system/clocksource/clocksource0/available_clocksource", O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        ssize_t length = read(file, sources, sizeof sources - 1);
        close(file);
        if (length > 0 && !strstr(sources, "tsc "))
            return false;
    }
    unsigned eax, ebx, ecx, edx;
    const unsigned power_management = 0x80000007, invariant_tsc = 1 << 8;
    return __get_cpuid(power_management, &eax, &ebx, &ecx, &edx) && edx & invariant_tsc;
#else
    return false;
#endif
}

static int choose_counter(uint32_t *counter)
{
    const char *chosen = secure_getenv("HOPTAP_COUNTER");
    if (!chosen || !*chosen)
        *counter = tsc_is_trustworthy() ? RING_COUNTER_TSC : RING_COUNTER_MONOTONIC;
    else if (strcmp(chosen, "monotonic") == 0)
        *counter = RING_COUNTER_MONOTONIC;
#ifdef __x86_64__
    else if (strcmp(chosen, "tsc") == 0)
        *counter = RING_COUNTER_TSC;
#endif
    else
        return -EINVAL;
    return 0;
}

static int choose_slots(uint32_t *slots)
{
    const char *chosen = secure_getenv("HOPTAP_SLOTS");
    *slots = DEFAULT_SLOTS;
    if (!chosen || !*chosen)
        return 0;
    char *end;
    unsigned long long number = strtoull(chosen, &end, 10);
    if (*end || number > RING_MAX_SLOTS)
        return -EINVAL;
    if (number == 0)
        return -ECANCELED;
    for (*slots = RING_MIN_SLOTS; *slots < number;)
        *slots *= 2;
    return 0;
}

const uint8_t *hoptap_find_build_id_(const char *notes, const ElfW(Phdr) * segment, size_t *id_length)
{
    size_t length = segment->p_type == PT_NOTE ? segment->p_memsz : 0, alignment = segment->p_align == 8 ? 8 : 4;
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= length;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        size_t body = (at + sizeof *note + note->n_namesz + alignment - 1) & -alignment;
        at = (body + note->n_descsz + alignment - 1) & -alignment;
        if (at > length || note->n_type != NT_GNU_BUILD_ID || note->n_namesz != 4 || memcmp(note + 1, "GNU", 4) != 0)
            continue;
        *id_length = note->n_descsz;
        return (const uint8_t *)notes + body;
    }
    return NULL;
}

/* Not dl_iterate_phdr, whose lock may be held for ever in the child of a fork. */
static void read_build_id(char *build)
{
    const ElfW(Phdr) *segments = (const void *)getauxval(AT_PHDR); /* NOLINT(performance-no-int-to-ptr) */
    size_t count = getauxval(AT_PHNUM);
    if (!segments || !count || segments[0].p_type != PT_PHDR)
        return;
    for (size_t i = 0, length = 0; i < count; i++) {
        const char *notes = (const char *)segments + (ptrdiff_t)(segments[i].p_vaddr - segments[0].p_vaddr);
        const uint8_t *id = hoptap_find_build_id_(notes, &segments[i], &length);
        for (size_t at = 0; id && at < length && at < BUILD_ID_BYTES_SHOWN; at++)
            snprintf(build + 2 * at, 3, "%02x", id[at]);
    }
}

static void choose_name(char *name, const char *variable, const char *described)
{
    const char *chosen = secure_getenv(variable);
    snprintf(name, RING_NAME_BYTES, "%s", chosen && *chosen ? chosen : described);
}

int hoptap_identify_(struct ring_file_header *header, const char *process, const char *build)
{
    header->version = RING_VERSION;
    header->pid = getpid();
    if (getrandom(&header->run, sizeof header->run, GRND_NONBLOCK) != sizeof header->run)
        header->run = tap_clock_ns(CLOCK_REALTIME) ^ (uint64_t)header->pid << 42;
    choose_name(header->process, "HOPTAP_PROCESS", *process ? process : program_invocation_short_name);
    choose_name(header->build, "HOPTAP_BUILD", build);
    if (!header->build[0])
        read_build_id(header->build);
    int bad_slots = choose_slots(&header->slots), bad_counter = choose_counter(&header->counter);
    header->ringless_checked_ticks = counter_read(header->counter);
    return bad_slots ? bad_slots : bad_counter;
}
