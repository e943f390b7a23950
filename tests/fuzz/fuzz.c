#include "tests/fuzz/fuzz.h"

#include <err.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define TARGET_ROW(name) {#name, fuzz_##name},
static const struct target {
    const char *name;
    void (*run)(struct input_bytes input);
} targets[] = {FUZZ_TARGETS(TARGET_ROW)}, *chosen;

/* NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer's signature */
int LLVMFuzzerInitialize(int *argc __attribute__((unused)), char ***argv __attribute__((unused)))
{
    const char *name = getenv("FUZZ_TARGET");
    for (size_t i = 0; name && i < COUNT_OF(targets); i++)
        if (strcmp(name, targets[i].name) == 0)
            chosen = &targets[i];
    if (!chosen)
        errx(2, "FUZZ_TARGET must name a target: see ./dev fuzz --help");
    /* The warnings that bad input deserves would bury a report. The sanitizers write to the descriptor. */
    stderr = fopen("/dev/null", "we");
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
    chosen->run((struct input_bytes){data, length});
    return 0;
}

void broken_promise(const char *condition, const char *file, int line)
{
    dprintf(STDERR_FILENO, "%s:%d: ERROR: broken promise: %s\n", file, line, condition);
    abort();
}

struct input_bytes take_bytes(struct input_bytes *input, size_t length)
{
    struct input_bytes taken = {input->data, length < input->length ? length : input->length};
    input->data += taken.length;
    input->length -= taken.length;
    return taken;
}

uint64_t take_number(struct input_bytes *input, size_t bytes)
{
    struct input_bytes taken = take_bytes(input, bytes);
    uint64_t number = 0;
    while (taken.length)
        number = number << 8 | taken.data[--taken.length];
    return number;
}

struct input_bytes take_piece(struct input_bytes *input)
{
    return take_bytes(input, take_number(input, 2));
}

static struct input_bytes take_until(struct input_bytes *input, char end)
{
    const uint8_t *found = memchr(input->data, end, input->length);
    struct input_bytes taken = take_bytes(input, found ? (size_t)(found - input->data) : input->length);
    take_bytes(input, 1);
    return taken;
}

struct input_bytes take_line(struct input_bytes *input)
{
    return take_until(input, '\n');
}

struct input_bytes take_string(struct input_bytes *input)
{
    return take_until(input, '\0');
}

const uint8_t *exact_copy(struct input_bytes bytes)
{
    static uint8_t *copy;
    free(copy);
    copy = must_realloc(NULL, bytes.length, 1);
    return memcpy(copy, bytes.data, bytes.length);
}

const char *as_file(struct input_bytes bytes)
{
    static char path[32];
    static int file;
    if (!path[0]) {
        file = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    }
    REQUIRE(pwrite(file, bytes.data, bytes.length, 0) == (ssize_t)bytes.length && !ftruncate(file, bytes.length));
    return path;
}

void read_all(const void *data, size_t length)
{
    static uint8_t scratch[4096];
    for (size_t at = 0; at < length; at += sizeof scratch)
        memcpy(scratch, (const char *)data + at, length - at < sizeof scratch ? length - at : sizeof scratch);
    __asm__ volatile("" : : "r"(scratch) : "memory");
}

bool take_packet(struct input_bytes *input, struct packet *packet)
{
    if (!input->length)
        return false;
    uint64_t link = take_number(input, 1);
    int64_t step_ns = (int64_t)(take_number(input, 1) ^ 0x80) - 0x80;
    step_ns *= INT64_C(1) << take_number(input, 1) % 56;
    int64_t time_ns = (packet->data ? packet->time_ns : START_NS) + step_ns;
    struct input_bytes frame = take_piece(input);
    *packet = (struct packet){exact_copy(frame),
                              max_ns(0, min_ns(time_ns, TIME_LIMIT - 1)),
                              frame.length,
                              frame.length + (link == UINT8_MAX ? 100 : 0), /* Ethernet that was cut short */
                              link == UINT8_MAX       ? LINK_ETHERNET
                              : link == UINT8_MAX - 1 ? LINK_COOKED_2
                                                      : link,
                              .any_source = true};
    return true;
}
