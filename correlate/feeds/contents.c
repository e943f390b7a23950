#include "correlate/feeds/contents.h"

#include <string.h>

#include "base/clock.h"

/* Enough for every channel of a stream to send the same bytes at once, on two lines. */
enum { MOST_COMPARED = 2 * MAX_CHANNELS };
/* What is stamped this far ahead must not keep all that came after it. */
#define WILD_NS (60 * NS_PER_S)

void contents_init(struct contents *contents)
{
    ring_init(&contents->ring, sizeof(struct seen_content));
}

void contents_free(struct contents *contents)
{
    ring_free(&contents->ring);
}

static bool may_be_one(const struct channel *a, const struct channel *b)
{
    return a == b || channel_can_pair(a, b);
}

static void forget_votes(struct channel *channel)
{
    if (channel)
        memset(channel->votes, 0, sizeof channel->votes);
}

/* Two destinations of one line carry the same bytes, so those say nothing of which belongs with which. */
static void make_ambiguous(struct seen_content *seen)
{
    for (size_t line = 0; line < MAX_LINES && !seen->is_ambiguous; line++)
        forget_votes(channel_resolve(seen->channels[line]));
    seen->is_ambiguous = true;
}

static bool is_sent_again(const struct seen_content *seen, const struct content *content)
{
    const int64_t until_ns = content->line == seen->winner ? seen->time_ns : seen->latest_ns;
    return seen->channels[content->line] &&
           (content->time_ns < seen->time_ns - content->repeat_ns || content->time_ns > until_ns + content->repeat_ns);
}

/* The nearest in time of those that `content` can be a copy of, or NULL. */
static struct seen_content *find_original(struct contents *contents, const struct content *content, bool *is_ambiguous)
{
    struct channel *channel = content->channel;
    const int64_t lateness_ns = channel->feed->context->lateness_ns;
    struct seen_content *nearest = NULL;
    struct ring_walk walk = ring_walk(&contents->ring, content->hash);
    struct seen_content *seen;
    for (size_t i = 0; i < MOST_COMPARED && (seen = ring_walk_on(&contents->ring, &walk)); i++) {
        const int64_t distance_ns = llabs(content->time_ns - seen->time_ns);
        if (seen->link.key != content->hash || distance_ns > lateness_ns)
            continue;
        bool fits = may_be_one(channel, channel_resolve(seen->channels[seen->winner]));
        if (seen->channels[content->line] && channel_resolve(seen->channels[content->line]) != channel) {
            make_ambiguous(seen);
            *is_ambiguous = true;
            fits = false;
        }
        if (fits && !is_sent_again(seen, content) &&
            (!nearest || distance_ns < llabs(content->time_ns - nearest->time_ns)))
            nearest = seen;
    }
    return nearest;
}

bool contents_take(struct contents *contents, const struct content *content, struct copy_verdict *verdict)
{
    bool is_ambiguous = false;
    struct seen_content *seen = find_original(contents, content, &is_ambiguous);
    if (is_ambiguous)
        forget_votes(content->channel);
    if (!seen) {
        if (UNLIKELY(ring_count(&contents->ring) >= MAX_CONTENTS)) {
            ring_remove_oldest(&contents->ring, 1);
            content->channel->feed->counters.forgotten_contents++;
        }
        seen = ring_add(&contents->ring, content->hash);
        *seen = (struct seen_content){seen->link,     content->line,    is_ambiguous,
                                      content->share, content->time_ns, content->time_ns};
        seen->channels[content->line] = content->channel;
        verdict->kind = COPY_NONE;
        return false;
    }
    verdict->kind = content->time_ns < seen->time_ns ? COPY_EARLIER : COPY_LATER;
    verdict->original_line = seen->winner;
    verdict->original_ns = seen->time_ns;
    verdict->original_channel = channel_resolve(seen->channels[seen->winner]);
    if (!seen->channels[content->line])
        seen->latest_ns = max_ns(seen->latest_ns, content->time_ns);
    seen->channels[content->line] = content->channel;
    seen->is_ambiguous |= is_ambiguous;
    if (verdict->kind == COPY_EARLIER) {
        seen->winner = content->line;
        seen->time_ns = content->time_ns;
    }
    return !seen->is_ambiguous && verdict->original_channel != content->channel;
}

void contents_expire(struct contents *contents, int64_t now_ns, int64_t lateness_ns)
{
    struct indexed_ring *ring = &contents->ring;
    uint32_t count = now_ns == TIME_NONE ? ring_count(ring) : 0;
    /* A copy may come `lateness` after its original, and then be as much out of order. */
    for (; count < ring_count(ring); count++) {
        const struct seen_content *seen = ring_at(ring, ring->tail + count);
        if (seen->time_ns >= now_ns - 2 * lateness_ns && seen->time_ns <= now_ns + lateness_ns + WILD_NS)
            break;
    }
    ring_remove_oldest(ring, count);
}
