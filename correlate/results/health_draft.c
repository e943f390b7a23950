#include "correlate/results/health_draft.h"

#include <stdlib.h>
#include <string.h>

struct health_draft *health_draft_create(const struct stream_list *streams, const struct path_list *paths,
                                         const struct origin_table *origins)
{
    struct health_draft *draft = must_calloc(1, sizeof *draft);
    pthread_mutex_init(&draft->lock, NULL);
    health_init(&draft->health, streams, paths);
    draft->health.origins = origins;
    return draft;
}

void health_draft_free(struct health_draft *draft)
{
    pthread_mutex_destroy(&draft->lock);
    health_free(&draft->health);
    free(draft->senders.items);
    free(draft->parts.items);
    free(draft->buckets.items);
    free(draft->counts.items);
    free(draft);
}

void health_draft_clear(struct health_draft *draft)
{
    struct health *health = &draft->health;
    memset(health->streams, 0, health->stream_settings->count * sizeof *health->streams);
    for (size_t i = 0; i < health->path_settings->count; i++) {
        struct path_health *path = &health->paths[i];
        memset(path, 0, offsetof(struct path_health, steps));
        memset(path->steps, 0, health->path_settings->items[i].step_count * sizeof *path->steps);
    }
    health->channel_count = draft->senders.count = draft->parts.count = draft->buckets.count = draft->counts.count = 0;
}

struct channel_health *health_draft_add_channels(struct health_draft *draft, size_t count)
{
    struct health *health = &draft->health;
    health->channel_count += count;
    if (!health->channels || health->channel_count > draft->channel_room) {
        draft->channel_room = health->channel_count;
        health->channels = must_realloc(health->channels, draft->channel_room, sizeof *health->channels);
    }
    return health->channels + health->channel_count - count;
}

void health_draft_take_latencies(struct health_draft *draft, size_t stream, size_t which, struct histogram *histogram)
{
    if (!histogram || !histogram->count)
        return;
    ARRAY_RESERVE(draft->buckets, HISTOGRAM_BUCKETS);
    ARRAY_RESERVE(draft->counts, HISTOGRAM_BUCKETS);
    const size_t first = draft->buckets.count;
    const struct sparse_histogram packed =
        histogram_pack(histogram, draft->buckets.items + first, draft->counts.items + first);
    *ARRAY_PUSH(draft->parts) = (struct latency_part){stream, which, first, packed};
    draft->buckets.count = draft->counts.count = first + packed.length;
    histogram_clear(histogram);
}

static int by_stream_and_name(const void *left, const void *right)
{
    const struct channel_health *a = left, *b = right;
    return a->stream - b->stream ?: strcmp(a->name, b->name);
}

static int by_first_packet(const void *left, const void *right)
{
    const struct sender_health *a = left, *b = right;
    return (a->first_packet > b->first_packet) - (a->first_packet < b->first_packet) ?: a->stream - b->stream;
}

void health_draft_sort(struct health_draft *draft)
{
    struct health *health = &draft->health;
    if (health->channel_count)
        qsort(health->channels, health->channel_count, sizeof *health->channels, by_stream_and_name);
    if (draft->senders.count)
        qsort(draft->senders.items, draft->senders.count, sizeof *draft->senders.items, by_first_packet);
    /* Each agent lists as many as all may. The newest stay. */
    const size_t surplus = draft->senders.count > MAX_SENDERS ? draft->senders.count - MAX_SENDERS : 0;
    health->sender_count = 0;
    for (size_t i = 0; i < draft->senders.count; i++)
        if (i < surplus)
            health->streams[draft->senders.items[i].stream].feed.evicted_senders++;
        else
            health->senders[health->sender_count++] = draft->senders.items[i];
}
