#include "analyze/tail/suspects.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "base/memory.h"

static const text_word *value_at(const struct population *population, size_t index, size_t dimension)
{
    return tail_row_values(population->sample, population->rows[index]) + dimension;
}

static const char *text_at(const struct population *population, size_t index, size_t dimension, size_t *length)
{
    const struct tail_sample *sample = population->sample;
    const struct tail_rows *rows = index < population->exact_count ? &sample->slowest : &sample->uniform;
    return text_word_read(value_at(population, index, dimension), rows->text.data, length);
}

/* A short value is its own key. A long one's is its hash, among the words that no short value has. */
static inline uint64_t key_at(const struct population *population, size_t index, size_t dimension)
{
    text_word word = *value_at(population, index, dimension);
    if (!text_word_is_long(word))
        return word;
    size_t length;
    const char *text = text_at(population, index, dimension, &length);
    return TEXT_WORD_LONG | XXH3_64bits(text, length) >> 9;
}

static inline struct suspect *suspect_at(struct suspects *suspects, size_t index, size_t dimension)
{
    int slot = slot_table_find(&suspects->slots[dimension], key_at(suspects->population, index, dimension));
    return slot == NO_SLOT ? NULL : &suspects->items[dimension][slot];
}

static void init_slots(struct slot_table *table, size_t keys)
{
    uint32_t capacity = 1;
    while (capacity < keys)
        capacity *= 2;
    slot_table_init(table, capacity);
}

static void add_suspect(struct suspects *suspects, size_t index, size_t dimension)
{
    bool reused;
    int slot = slot_table_claim(&suspects->slots[dimension], key_at(suspects->population, index, dimension), &reused);
    size_t length;
    const char *text = text_at(suspects->population, index, dimension, &length);
    struct buffer spelling = {0};
    text_append_utf8(&spelling, text, length);
    suspects->items[dimension][slot] = (struct suspect){dimension, must_strdup(buffer_text(&spelling))};
    buffer_free(&spelling);
}

static void find_in_dimension(struct suspects *suspects, const struct tail *widest, size_t dimension)
{
    size_t most = widest->count / LEAST_SLOW_JOURNEYS;
    init_slots(&suspects->slots[dimension], most);
    suspects->items[dimension] = must_realloc(NULL, most, sizeof(struct suspect));
    struct slot_table seen;
    init_slots(&seen, widest->count);
    uint32_t *counts = must_calloc(widest->count, sizeof *counts);
    for (size_t i = 0; i < widest->count; i++) {
        uint64_t key = key_at(suspects->population, widest->members[i], dimension);
        if (key == TEXT_WORD_NONE)
            continue;
        bool reused;
        int slot = slot_table_find(&seen, key);
        slot = slot == NO_SLOT ? slot_table_claim(&seen, key, &reused) : slot;
        if (++counts[slot] == LEAST_SLOW_JOURNEYS)
            add_suspect(suspects, widest->members[i], dimension);
    }
    free(counts);
    slot_table_free(&seen);
}

void suspects_find(struct suspects *suspects, const struct tail *widest)
{
    const struct population *population = widest->population;
    *suspects = (struct suspects){population};
    for (size_t dimension = 0; dimension < population->sample->dimension_count; dimension++) {
        find_in_dimension(suspects, widest, dimension);
        for (size_t i = 0, count = suspects->slots[dimension].count ? population->count : 0; i < count; i++) {
            struct suspect *suspect = suspect_at(suspects, i, dimension);
            if (suspect)
                suspect->journeys += population_weight(population, i);
        }
    }
}

void suspects_free(struct suspects *suspects)
{
    for (size_t dimension = 0; dimension < MAX_DIMENSIONS; dimension++) {
        for (size_t i = 0; i < suspects->slots[dimension].count; i++)
            free(suspects->items[dimension][i].value);
        free(suspects->items[dimension]);
        slot_table_free(&suspects->slots[dimension]);
    }
}

static bool is_stronger(const struct suspect *a, const struct suspect *b)
{
    if (a->evidence != b->evidence)
        return a->evidence > b->evidence;
    return a->dimension != b->dimension ? a->dimension < b->dimension : strcmp(a->value, b->value) < 0;
}

static size_t rank(const struct suspect *named[MOST_NAMED_VALUES], size_t count, const struct suspect *suspect)
{
    if (count == MOST_NAMED_VALUES && !is_stronger(suspect, named[count - 1]))
        return count;
    count += count < MOST_NAMED_VALUES;
    size_t place = count - 1;
    for (; place && is_stronger(suspect, named[place - 1]); place--)
        named[place] = named[place - 1];
    named[place] = suspect;
    return count;
}

static void count_in_tail(struct suspects *suspects, const struct tail *tail, size_t dimension)
{
    const struct population *population = suspects->population;
    for (size_t i = 0; i < suspects->slots[dimension].count; i++) {
        struct suspect *suspect = &suspects->items[dimension][i];
        *suspect = (struct suspect){dimension, suspect->value, suspect->journeys};
    }
    for (size_t i = 0; i < tail->count; i++) {
        size_t index = tail->members[i];
        struct suspect *suspect = suspect_at(suspects, index, dimension);
        if (!suspect)
            continue;
        suspect->counts.slow += population_weight(population, index);
        if (population->totals_ns[index] >= tail->mean_ns)
            suspect->slow_in_core += population_weight(population, index);
        population_add_excess(population, index, &suspect->excess);
    }
}

/* A few severe stalls would be lost among the tail's ordinary journeys, so its core above the mean is tested too. */
size_t suspects_judge(struct suspects *suspects, const struct tail *tail,
                      const struct suspect *named[MOST_NAMED_VALUES])
{
    struct tail core;
    tail_cut(&core, tail->population, tail, tail->mean_ns);
    size_t count = 0;
    for (size_t dimension = 0; dimension < tail->population->sample->dimension_count; dimension++) {
        count_in_tail(suspects, tail, dimension);
        for (size_t i = 0; i < suspects->slots[dimension].count; i++) {
            struct suspect *suspect = &suspects->items[dimension][i];
            struct trait_counts in_core = {suspect->slow_in_core, fmax(0, suspect->journeys - suspect->slow_in_core)};
            suspect->counts.rest = fmax(0, suspect->journeys - suspect->counts.slow);
            suspect->evidence = fmax(tail_evidence(tail, suspect->counts), tail_evidence(&core, in_core));
            if (suspect->evidence > 0)
                count = rank(named, count, suspect);
        }
    }
    tail_free(&core);
    return count;
}
