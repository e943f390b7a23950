/* Runs a target without libFuzzer, whose `main` otherwise replaces this one: on seeds, and on seeded damage to them. */
#include <err.h>
#include <stdio.h>

#include "base/buffer.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/unit.h"

enum { MAX_SEED_BYTES = 1 << 20 };

static void damage(struct buffer *bytes, uint64_t *seed)
{
    static const uint8_t edges[] = {0, 1, 0x7F, 0x80, 0xFF, '9', '-', '\n'};
    size_t at = random_below(seed, bytes->length), from = random_below(seed, bytes->length);
    size_t span = 1U << random_below(seed, 4), room = bytes->length - (at > from ? at : from);
    uint64_t kind = random_below(seed, 16);
    if (kind == 0)
        bytes->length = at + 1;
    else if (kind < 4)
        memmove(bytes->data + at, bytes->data + from, span < room ? span : room);
    else if (kind < 10)
        memset(bytes->data + at, edges[random_below(seed, sizeof edges)], span < room ? span : room);
    else
        bytes->data[at] ^= 1U << random_below(seed, 8);
}

static void run_damaged(const char *path, uint64_t seed)
{
    struct buffer bytes = {0};
    FILE *file = fopen(path, "re");
    if (!file)
        err(2, "%s", path);
    bytes.length = fread(buffer_extend(&bytes, MAX_SEED_BYTES), 1, MAX_SEED_BYTES, file);
    fclose(file);
    for (uint64_t faults = seed ? 1 + random_below(&seed, 4) : 0; faults && bytes.length; faults--)
        damage(&bytes, &seed);
    uint8_t *exact = must_realloc(bytes.data, bytes.length, 1);
    LLVMFuzzerTestOneInput(exact, bytes.length);
    free(exact);
}

__attribute__((weak)) int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: FUZZ_TARGET=NAME fuzz RUNS SEED_FILE...");
    LLVMFuzzerInitialize(&argc, &argv);
    for (int i = 2; i < argc; i++)
        run_damaged(argv[i], 0);
    for (uint64_t run = strtoull(argv[1], NULL, 10); run; run--)
        run_damaged(argv[2 + run % (argc - 2)], run);
    return 0;
}
