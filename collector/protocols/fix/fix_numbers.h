/* A set of sequence numbers, as its highest unbroken runs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MAX_FIX_RUNS = 15 };

struct fix_run {
    uint64_t first, end;
};

/* Starts as `{0}`. Past MAX_FIX_RUNS the lowest run is forgotten. */
struct fix_numbers {
    uint64_t forgotten_end; /* numbers below it may have been seen, though no run has them */
    uint32_t run_count;
    struct fix_run runs[MAX_FIX_RUNS]; /* highest first; with none, the first is zeroes */
};

bool fix_numbers_have(const struct fix_numbers *numbers, uint64_t seq);
void fix_numbers_add(struct fix_numbers *numbers, struct fix_run run);
/* For when the numbers start again. */
void fix_numbers_remove_from(struct fix_numbers *numbers, uint64_t seq);
/* For when they may have. */
void fix_numbers_forget(struct fix_numbers *numbers);
