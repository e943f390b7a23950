/*
 * Channels of one venue share a session name, all count from 1, and may open with the same messages. So two
 * destinations are lines of one channel only if they have a message that few others have, and differ on no number.
 */
#include "analyze/discover/channels.h"

enum { CONVINCING_SAMPLES = 8 };

static const double alike = 0.3; /* the share of the busier destination's samples that the other has too */

struct holder {
    uint64_t sample;
    uint32_t service;
};

struct pair {
    uint32_t one, other;
    double likeness;
    bool end_together;
};

typedef ARRAY_OF(struct pair) pair_list;

static int compare_holders(const void *one, const void *other)
{
    const struct holder *a = one, *b = other;
    return a->sample != b->sample ? (a->sample > b->sample) - (a->sample < b->sample)
                                  : (int)a->service - (int)b->service;
}

/* The most alike first. */
static int compare_pairs(const void *one, const void *other)
{
    const struct pair *a = one, *b = other;
    if (a->likeness != b->likeness)
        return a->likeness < b->likeness ? 1 : -1;
    return a->one != b->one ? (int)a->one - (int)b->one : (int)a->other - (int)b->other;
}

static void sort_pairs(pair_list *pairs)
{
    if (pairs->count)
        qsort(pairs->items, pairs->count, sizeof *pairs->items, compare_pairs);
}

bool service_is_line(const struct service *service)
{
    return service->candidate && service->candidate->role == ROLE_FEED && !service->is_tcp && service->endpoint.port;
}

/* Destinations that share a message which no more have than a channel has lines. A pair may be listed again. */
static void find_pairs(const struct survey *survey, pair_list *pairs)
{
    size_t total = 0;
    for (size_t i = 0; i < survey->services.count; i++)
        total += survey->services.items[i].samples.kept.count;
    struct holder *holders = must_calloc(total + 1, sizeof *holders), *end = holders;
    for (size_t i = 0; i < survey->services.count; i++) {
        const struct service *service = &survey->services.items[i];
        for (size_t k = 0; service_is_line(service) && k < service->samples.kept.count; k++)
            *end++ = (struct holder){service->samples.kept.items[k].content, i};
    }
    qsort(holders, end - holders, sizeof *holders, compare_holders);
    uint32_t(*last_partners)[MAX_LINES] = must_calloc(survey->services.count + 1, sizeof *last_partners);
    for (struct holder *first = holders, *next = first; first < end; first = next) {
        while (next < end && next->sample == first->sample)
            next++;
        for (struct holder *one = first; next - first <= MAX_LINES && one < next; one++) {
            for (struct holder *other = one + 1; other < next; other++) {
                uint32_t *last = &last_partners[one->service][other - one];
                if (*last != other->service)
                    *ARRAY_PUSH(*pairs) = (struct pair){one->service, other->service};
                *last = other->service;
            }
        }
    }
    free(last_partners);
    free(holders);
}

/* Lines of one stream share its `offset`. */
static bool may_share_channel(const struct service *one, const struct service *other)
{
    return one->candidate == other->candidate && !one->tai_evidence == !other->tai_evidence &&
           !samples_compare(&one->samples, &other->samples).different;
}

static bool end_together(const struct samples *one, const struct samples *other)
{
    uint64_t a = one->highest_seq, b = other->highest_seq;
    return a < b ? b - a <= b / 4 : a - b <= a / 4;
}

/*
 * Keeps each pair once, if it is alike enough. One that stops short may be a line that went down, or another channel
 * that has sent only the opening messages, so it needs more in common.
 */
static void rank_pairs(const struct survey *survey, pair_list *pairs)
{
    sort_pairs(pairs);
    size_t count = 0;
    struct pair last = {0};
    for (size_t i = 0; i < pairs->count; i++) {
        struct pair pair = pairs->items[i];
        if (pair.one == last.one && pair.other == last.other)
            continue;
        last = pair;
        const struct samples *one = &survey->services.items[pair.one].samples;
        const struct samples *other = &survey->services.items[pair.other].samples;
        struct sample_overlap overlap = samples_compare(one, other);
        pair.likeness = overlap.equal ? (double)overlap.equal / (double)overlap.most : 0;
        pair.end_together = end_together(one, other);
        if ((pair.likeness >= alike && pair.end_together) || overlap.equal >= CONVINCING_SAMPLES)
            pairs->items[count++] = pair;
    }
    pairs->count = count;
    sort_pairs(pairs);
}

/* Leaves `other` empty if it joins `one`. Two lines are not taken to have gone down at once. */
static bool merge(struct found_channel *one, struct found_channel *other, bool ends_agree)
{
    if (one == other || one->line_count + other->line_count > MAX_LINES ||
        (one->line_count > 1 && other->line_count > 1 && !ends_agree))
        return false;
    for (size_t i = 0; i < one->line_count; i++)
        for (size_t k = 0; k < other->line_count; k++)
            if (!may_share_channel(one->lines[i], other->lines[k]))
                return false;
    while (other->line_count) {
        const struct service *line = other->lines[--other->line_count];
        size_t at = one->line_count++;
        for (; at && one->lines[at - 1] > line; at--)
            one->lines[at] = one->lines[at - 1];
        one->lines[at] = line;
    }
    return true;
}

void channels_find(const struct survey *survey, found_channel_list *channels)
{
    const struct service *services = survey->services.items;
    size_t count = survey->services.count;
    struct found_channel *found = must_calloc(count + 1, sizeof *found);
    size_t *channel_of = must_calloc(count + 1, sizeof *channel_of); /* named by its first line */
    for (size_t i = 0; i < count; i++) {
        found[i] = (struct found_channel){service_is_line(&services[i]), {&services[i]}};
        channel_of[i] = i;
    }
    pair_list pairs = {0};
    find_pairs(survey, &pairs);
    rank_pairs(survey, &pairs);
    for (size_t i = 0; i < pairs.count; i++) {
        size_t one = channel_of[pairs.items[i].one], other = channel_of[pairs.items[i].other];
        size_t first = one < other ? one : other;
        if (merge(&found[first], &found[one + other - first], pairs.items[i].end_together))
            for (size_t line = 0; line < found[first].line_count; line++)
                channel_of[found[first].lines[line] - services] = first;
    }
    for (size_t i = 0; i < count; i++)
        if (found[i].line_count)
            *ARRAY_PUSH(*channels) = found[i];
    free(pairs.items);
    free(channel_of);
    free(found);
}
