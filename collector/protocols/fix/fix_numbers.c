#include "collector/protocols/fix/fix_numbers.h"

#include <string.h>

static void forget_below(struct fix_numbers *numbers, uint64_t end)
{
    if (numbers->forgotten_end < end)
        numbers->forgotten_end = end;
}

static void remove_run(struct fix_numbers *numbers, size_t index)
{
    numbers->run_count--;
    memmove(&numbers->runs[index], &numbers->runs[index + 1], (numbers->run_count - index) * sizeof *numbers->runs);
    numbers->runs[numbers->run_count] = (struct fix_run){0};
}

bool fix_numbers_have(const struct fix_numbers *numbers, uint64_t seq)
{
    for (size_t i = 0; i < numbers->run_count; i++)
        if (numbers->runs[i].first <= seq)
            return seq < numbers->runs[i].end;
    return false;
}

void fix_numbers_add(struct fix_numbers *numbers, struct fix_run run)
{
    struct fix_run *runs = numbers->runs;
    size_t at = 0;
    while (at < numbers->run_count && runs[at].first > run.end)
        at++;
    for (; at < numbers->run_count && runs[at].end >= run.first; remove_run(numbers, at)) {
        run.first = runs[at].first < run.first ? runs[at].first : run.first;
        run.end = runs[at].end > run.end ? runs[at].end : run.end;
    }
    if (at == MAX_FIX_RUNS) {
        forget_below(numbers, run.end);
        return;
    }
    if (numbers->run_count == MAX_FIX_RUNS)
        forget_below(numbers, runs[--numbers->run_count].end);
    memmove(&runs[at + 1], &runs[at], (numbers->run_count++ - at) * sizeof *runs);
    runs[at] = run;
}

void fix_numbers_remove_from(struct fix_numbers *numbers, uint64_t seq)
{
    while (numbers->run_count && numbers->runs[0].first >= seq)
        remove_run(numbers, 0);
    if (numbers->runs[0].end > seq)
        numbers->runs[0].end = seq;
    if (numbers->forgotten_end > seq)
        numbers->forgotten_end = seq;
}

void fix_numbers_forget(struct fix_numbers *numbers)
{
    forget_below(numbers, numbers->runs[0].end);
    *numbers = (struct fix_numbers){numbers->forgotten_end};
}
