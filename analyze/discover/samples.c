#include "analyze/discover/samples.h"

enum { LAST_LEVEL = 63, MOST_CONTENTS = 4 };

static int compare(const void *one, const void *other)
{
    const struct sample *a = one, *b = other;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return (a->content > b->content) - (a->content < b->content);
}

/* Drops repeats and what is no longer wanted. A feed that starts again and again gives a number many contents. */
static void thin(struct samples *samples)
{
    struct sample *items = samples->kept.items;
    size_t count = 0;
    for (size_t i = 0; i < samples->kept.count; i++) {
        bool is_repeat = count && !compare(&items[count - 1], &items[i]);
        bool has_enough = count >= MOST_CONTENTS && items[count - MOST_CONTENTS].number == items[i].number;
        if (samples_want(samples, items[i].number) && !is_repeat && !has_enough)
            items[count++] = items[i];
    }
    samples->kept.count = count;
}

void samples_sort(struct samples *samples)
{
    if (samples->kept.count)
        qsort(samples->kept.items, samples->kept.count, sizeof(struct sample), compare);
    thin(samples);
}

void samples_add(struct samples *samples, struct sample sample)
{
    if (samples->kept.count == MAX_SAMPLES)
        return;
    *ARRAY_PUSH(samples->kept) = sample;
    if (samples->kept.count < MAX_SAMPLES)
        return;
    for (samples_sort(samples); samples->kept.count > MAX_SAMPLES * 3 / 4 && samples->level < LAST_LEVEL; thin(samples))
        samples->level++;
}

static size_t count_wanted(const struct samples *samples, const struct samples *by)
{
    const struct sample *items = samples->kept.items;
    size_t count = 0;
    for (size_t i = 0; i < samples->kept.count; i++)
        count += samples_want(by, items[i].number) && (!i || items[i - 1].number != items[i].number);
    return count;
}

struct sample_overlap samples_compare(const struct samples *one, const struct samples *other)
{
    size_t of_one = count_wanted(one, other), of_other = count_wanted(other, one);
    struct sample_overlap overlap = {.most = of_one < of_other ? of_other : of_one};
    /* After a restart a number has several contents, and one in common is enough. */
    const struct sample *last_shared = NULL, *last_equal = NULL;
    size_t shared = 0;
    for (size_t i = 0, k = 0; i < one->kept.count && k < other->kept.count;) {
        const struct sample *a = &one->kept.items[i], *b = &other->kept.items[k];
        int order = compare(a, b);
        if (a->number == b->number && (!last_shared || last_shared->number != a->number)) {
            last_shared = a;
            shared++;
        }
        if (!order && (!last_equal || last_equal->number != a->number)) {
            last_equal = a;
            overlap.equal++;
        }
        i += order <= 0;
        k += order >= 0;
    }
    overlap.different = shared - overlap.equal;
    return overlap;
}

void samples_clear(struct samples *samples)
{
    free(samples->kept.items);
    *samples = (struct samples){0};
}
