/*
 * Counters declared once, as a list of X(name, "meaning"). The list gives a struct for the code that counts, and a
 * description by which JSON, metrics and SQL show them all without naming any.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct counter_name {
    const char *name, *meaning;
};

struct counter_set {
    const struct counter_name *names;
    size_t count;
};

#define COUNTER_FIELD(name, meaning) uint64_t name;
#define COUNTER_NAME(name, meaning) {#name, meaning},

/* Declares `struct <set>_counters` and `<set>_counter_set()`. */
#define DECLARE_COUNTERS(set, LIST)                                       \
    struct set##_counters {                                               \
        LIST(COUNTER_FIELD)                                               \
    };                                                                    \
    static inline struct counter_set set##_counter_set(void)              \
    {                                                                     \
        static const struct counter_name names[] = {LIST(COUNTER_NAME)};  \
        return (struct counter_set){names, sizeof names / sizeof *names}; \
    }

static inline uint64_t counter_value(const void *counters, size_t index)
{
    return ((const uint64_t *)counters)[index];
}

static inline void counters_add(struct counter_set set, void *sum, const void *part)
{
    for (size_t i = 0; i < set.count; i++)
        ((uint64_t *)sum)[i] += counter_value(part, i);
}
