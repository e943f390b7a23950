#include "correlate/shard.h"

#include "base/clock.h"
#include "collector/decode/stream_map.h"
#include "correlate/feeds/bursts.h"
#include "correlate/stitch/joining.h"

/* Packets whose stamps run far ahead of event time are metered out of turn rather than kept. */
enum { MOST_WAITING_PACKETS = 1 << 22 };

struct line_meter {
    struct event_queue queue;
    struct burst_meter meter;
    struct lull lull;
};

struct shard {
    struct shard_options options;
    struct slot_sorter sorter;
    struct stitcher **stitchers;        /* by path */
    bool *needs_pass;                   /* by path */
    ARRAY_OF(struct line_meter) meters; /* of every shard_count-th line */
    /* One pass writes one while all shards read the other. */
    struct mail mail[2];
    unsigned turn;
    size_t load;
    struct lull lull;
    unsigned mails_to_shrink; /* after a lull, each when it is next written */
};

struct shard_output *shard_output_create(size_t path_count)
{
    struct shard_output *output = must_calloc(1, sizeof *output);
    output->journeys = must_calloc(path_count, sizeof *output->journeys);
    output->settled_ns = must_calloc(path_count, sizeof *output->settled_ns);
    return output;
}

void shard_output_free(struct shard_output *output, size_t path_count)
{
    for (size_t i = 0; i < path_count; i++) {
        finished_free(&output->journeys[i].in_order);
        finished_free(&output->journeys[i].late);
    }
    findings_free(&output->findings);
    free(output->journeys);
    free(output->settled_ns);
    free(output);
}

struct shard *shard_create(const struct shard_options *options)
{
    const struct routes *routes = options->routes;
    struct shard *shard = must_calloc(1, sizeof *shard);
    shard->options = *options;
    shard->stitchers = must_calloc(options->paths->count, sizeof(void *));
    shard->needs_pass = must_calloc(options->paths->count, sizeof(bool));
    for (size_t i = 0; i < options->paths->count; i++)
        shard->stitchers[i] = stitcher_create(&(struct journey_batch){i, &options->paths->items[i], options->origins},
                                              routes->layouts + routes->first_of_path[i], routes->first_of_path[i],
                                              options->shard_count, &shard->sorter);
    for (size_t stream = 0, number = 0; stream < options->streams->count; stream++) {
        for (size_t line = 0; line < options->streams->items[stream].line_count; line++) {
            if (number++ % options->shard_count != options->index)
                continue;
            struct line_meter *meter = ARRAY_PUSH(shard->meters);
            *meter = (struct line_meter){{{BURST_ENTRY_WORDS}, true, &shard->sorter}};
            burst_meter_init(&meter->meter, options->streams, stream, line);
        }
    }
    for (struct mail *mail = shard->mail; mail < shard->mail + COUNT_OF(shard->mail); mail++)
        *mail = (struct mail){must_calloc(options->shard_count, sizeof *mail->stubs),
                              must_calloc(options->shard_count, sizeof *mail->matches),
                              .progress = must_calloc(routes->first_side, sizeof *mail->progress), .is_empty = true};
    return shard;
}

void shard_free(struct shard *shard)
{
    if (!shard)
        return;
    for (size_t i = 0; i < shard->options.paths->count; i++)
        stitcher_free(shard->stitchers[i]);
    for (size_t i = 0; i < shard->meters.count; i++) {
        event_queue_free(&shard->meters.items[i].queue);
        burst_meter_free(&shard->meters.items[i].meter);
    }
    for (struct mail *mail = shard->mail; mail < shard->mail + COUNT_OF(shard->mail); mail++) {
        for (size_t i = 0; i < shard->options.shard_count; i++) {
            free(mail->stubs[i].words.items);
            free(mail->matches[i].words.items);
        }
        free(mail->stubs);
        free(mail->matches);
        free(mail->progress);
        buffer_free(&mail->text);
    }
    slot_sorter_free(&shard->sorter);
    free(shard->meters.items);
    free(shard->stitchers);
    free(shard->needs_pass);
    free(shard);
}

static void add_events(struct shard *shard, const struct event_output *from)
{
    const struct routes *routes = shard->options.routes;
    const struct event_list *list = &from->lists[shard->options.index];
    for (size_t at = 0; at < list->words.count;) {
        const uint32_t route = event_run_route(list->words.items[at]);
        const uint64_t *first = list->words.items + at + 1, *end = first + event_run_words(first[-1]);
        if (route < routes->first_side) {
            stitcher_add(shard->stitchers[routes->steps[route].path], routes->steps[route].step, first, end,
                         from->text.data);
        } else {
            const uint32_t meter = (route - routes->first_burst) / (uint32_t)shard->options.shard_count;
            event_queue_add_run(&shard->meters.items[meter].queue, first, end, TIME_NONE, 0, NULL);
        }
        at = end - list->words.items;
    }
}

static void meter_bursts(struct line_meter *line, int64_t watermark_ns, struct findings *findings)
{
    struct event_queue *queue = &line->queue;
    if (UNLIKELY(lull_has_come(&line->lull, queue->count)))
        event_queue_shrink(queue);
    for (struct time_slot *slot;
         (slot = event_queue_first(queue, queue->count > MOST_WAITING_PACKETS ? INT64_MAX : watermark_ns));
         event_queue_pop(queue))
        burst_meter_add(&line->meter, (const struct burst_entry *)slot->words.items,
                        slot->words.count / BURST_ENTRY_WORDS, findings);
    burst_meter_sweep(&line->meter, watermark_ns == INT64_MAX ? INT64_MAX : watermark_ns - 3 * NS_PER_MS, findings);
}

static void take_mail(struct shard *shard, const struct mail *mail, const struct post *post)
{
    const struct routes *routes = shard->options.routes;
    const struct event_list *stubs = &mail->stubs[post->shard], *matches = &mail->matches[post->shard];
    for (size_t at = 0; at < stubs->words.count; at += 1 + EVENT_WORDS + STUB_MORE_WORDS) {
        const struct route_step to = routes->steps[event_run_route(stubs->words.items[at])];
        struct stitcher *stitcher = shard->stitchers[to.path];
        event_queue_add(&stitcher->stubs[stitcher->path->id_at_step[to.step]].queue,
                        (const struct event *)(stubs->words.items + at + 1), mail->text.data);
    }
    for (size_t at = 0; at < matches->words.count;) {
        const uint64_t head = matches->words.items[at];
        const struct route_step to = routes->steps[event_run_route(head)];
        stitcher_take_match(shard->stitchers[to.path], to.step, (uint32_t)head,
                            (const struct event *)(matches->words.items + at + 1), mail->text.data, post);
        at += 1 + routes->layouts[event_run_route(head)].words;
    }
}

static void fit_room(struct shard *shard)
{
    shard->load = 0;
    for (size_t i = 0; i < shard->options.paths->count; i++)
        shard->load += stitcher_fit_room(shard->stitchers[i]);
    if (LIKELY(!lull_has_come(&shard->lull, shard->load)))
        return;
    shard->mails_to_shrink = COUNT_OF(shard->mail);
    slot_sorter_free(&shard->sorter);
    shard->sorter = (struct slot_sorter){0};
}

size_t shard_load(const struct shard *shard)
{
    return shard->load;
}

/* For one that is empty. */
static void shrink_mail(struct mail *mail, size_t shard_count)
{
    for (size_t i = 0; i < shard_count; i++) {
        ARRAY_SHRINK(mail->stubs[i].words);
        ARRAY_SHRINK(mail->matches[i].words);
    }
    buffer_free(&mail->text);
}

static struct post open_post(struct shard *shard, struct shard *const *all)
{
    const unsigned turn = shard->turn ^= 1;
    struct post post = {shard->options.index, shard->options.shard_count, &shard->mail[turn]};
    for (size_t i = 0; i < post.shard_count; i++) {
        post.incoming[i] = &all[i]->mail[turn ^ 1];
        post.outgoing->stubs[i].words.count = post.outgoing->matches[i].words.count = 0;
    }
    post.outgoing->text.length = 0;
    if (UNLIKELY(shard->mails_to_shrink)) {
        shrink_mail(post.outgoing, post.shard_count);
        shard->mails_to_shrink--;
    }
    post.outgoing->is_empty = true;
    return post;
}

static int64_t watermark_of(const struct shard *shard, const struct round *round, enum path_course course)
{
    if (course == PATH_CLOSES || round->progress_ns == TIME_NONE)
        return course == PATH_CLOSES ? INT64_MAX : TIME_NONE;
    return round->progress_ns + (course == PATH_HURRIES ? 1 << SLOT_BITS : -shard->options.lateness_ns);
}

static void stitch(struct shard *shard, struct shard *const *all, struct shard_output *output)
{
    const struct post post = open_post(shard, all);
    for (size_t i = 0; i < post.shard_count; i++)
        take_mail(shard, post.incoming[i], &post);
    for (size_t i = 0; i < shard->options.paths->count; i++) {
        struct stitcher *stitcher = shard->stitchers[i];
        const enum path_course course = round_path_course(output->round, i);
        stitcher->is_hurrying = course == PATH_HURRIES;
        if (output->kind == PASS_FIRST)
            stitcher_take_overdue(stitcher, &post);
        if (output->kind == PASS_FIRST || shard->needs_pass[i] || stitcher->joined_parts > 1)
            output->needs_more |= shard->needs_pass[i] =
                stitcher_advance(stitcher, watermark_of(shard, output->round, course),
                                 &(struct stitching){&post, &output->journeys[i], &output->findings});
        output->settled_ns[i] = stitcher_settled_ns(stitcher);
    }
    output->needs_more |= !post.outgoing->is_empty;
}

void shard_read_health(struct shard *shard, struct health_draft *draft)
{
    pthread_mutex_lock(&draft->lock);
    for (size_t i = 0; i < shard->options.paths->count; i++)
        stitcher_read(shard->stitchers[i], &draft->health.paths[i]);
    for (size_t i = 0; i < shard->meters.count; i++)
        burst_meter_read(&shard->meters.items[i].meter, &draft->health.streams[shard->meters.items[i].meter.stream]);
    pthread_mutex_unlock(&draft->lock);
}

static void start_afresh(struct shard *shard)
{
    for (size_t i = 0; i < shard->options.paths->count; i++)
        stitcher_start_afresh(shard->stitchers[i]);
    for (struct mail *mail = shard->mail; mail < shard->mail + COUNT_OF(shard->mail); mail++)
        memset(mail->progress, 0, shard->options.routes->first_side * sizeof *mail->progress);
}

void shard_run_pass(struct shard *shard, struct shard *const *all, struct shard_output *output)
{
    const struct round *round = output->round;
    findings_clear(&output->findings);
    output->needs_more = false;
    if (output->kind == PASS_EPILOGUE) {
        if (round->health)
            shard_read_health(shard, round->health);
        if (round->ends_clock)
            start_afresh(shard);
        return;
    }
    for (size_t i = 0; output->kind == PASS_FIRST && i < shard->options.agent_count; i++)
        add_events(shard, &round->outputs[i].events);
    if (!round_stitches(round))
        return;
    const int64_t watermark_ns = watermark_of(shard, round, round_is_final(round) ? PATH_CLOSES : PATH_GOES_ON);
    /* Not at a pause between checkpoints, which would change how late packets are metered. */
    const bool meters = output->kind == PASS_FIRST && (round->advances || round_is_final(round));
    for (size_t i = 0; meters && i < shard->meters.count; i++)
        meter_bursts(&shard->meters.items[i], watermark_ns, &output->findings);
    if (output->kind == PASS_FIRST)
        fit_room(shard);
    stitch(shard, all, output);
}

void shards_carry_path(struct shard *const *all, size_t path, struct snapshot *snapshot)
{
    const size_t count = all[0]->options.shard_count;
    struct stitcher *stitchers[MAX_SHARDS] = {0};
    struct post posts[MAX_SHARDS] = {0};
    for (size_t i = 0; i < count; i++) {
        stitchers[i] = all[i]->stitchers[path];
        posts[i] = (struct post){i, count, &all[i]->mail[all[i]->turn]};
    }
    stitchers_carry(stitchers, posts, count, snapshot);
    /* The horizon was hurried on before the restart. */
    for (size_t i = 0; snapshot->is_loading && i < count; i++)
        stitchers[i]->restarted_ns = max_ns(stitchers[i]->restarted_ns - all[i]->options.lateness_ns, 0);
}

uint64_t shards_count_open(struct shard *const *all, size_t path)
{
    uint64_t count = 0;
    for (size_t i = 0; i < all[0]->options.shard_count; i++)
        count += open_journeys_count(&all[i]->stitchers[path]->open);
    return count;
}

static void carry_waiting_packet(struct snapshot *snapshot, struct burst_entry *packet, int64_t *last_ns)
{
    *last_ns = packet->time_ns =
        (*last_ns + (uint64_t)snapshot_number(snapshot, packet->time_ns - *last_ns)) % TIME_LIMIT;
    SNAPSHOT(snapshot, packet->sums);
}

struct meter_saving {
    struct snapshot *snapshot;
    int64_t last_ns;
};

static void save_waiting_packet(void *context, const uint64_t *record, const uint8_t *text __attribute__((unused)))
{
    struct meter_saving *saving = context;
    carry_waiting_packet(saving->snapshot, &(struct burst_entry){(int64_t)record[0], record[1]}, &saving->last_ns);
}

static void carry_meter(struct line_meter *line, struct snapshot *snapshot)
{
    burst_meter_carry(&line->meter, snapshot);
    if (!snapshot->is_loading)
        event_queue_each(&line->queue, save_waiting_packet, &(struct meter_saving){snapshot});
    for (int64_t last_ns = 0; snapshot->is_loading && snapshot_has_more(snapshot);) {
        struct burst_entry packet = {0};
        carry_waiting_packet(snapshot, &packet, &last_ns);
        const uint64_t record[] = {packet.time_ns, packet.sums};
        event_queue_add_run(&line->queue, record, record + COUNT_OF(record), TIME_NONE, 0, NULL);
    }
}

void shards_carry_meters(struct shard *const *all, struct snapshot *snapshot)
{
    const struct stream_list *streams = all[0]->options.streams;
    const size_t count = all[0]->options.shard_count;
    struct snapshot_section whole, stream, line;
    if (!snapshot_holds(snapshot, RESUME_NEXT_FILE) || !snapshot_begin(snapshot, &whole, "burst meters"))
        return;
    for (size_t i = 0, first = 0; i < streams->count; first += streams->items[i++].line_count) {
        if (!stream_section_begin(snapshot, &stream, &streams->items[i]))
            continue;
        for (size_t n = first; n < first + streams->items[i].line_count && snapshot_begin_item(snapshot, &line); n++) {
            carry_meter(&all[n % count]->meters.items[n / count], snapshot);
            snapshot_end(snapshot, &line);
        }
        snapshot_end(snapshot, &stream);
    }
    snapshot_end(snapshot, &whole);
}
