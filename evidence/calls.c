#include "evidence/calls.h"

#include "analyze/calls/engine.h"
#include "analyze/calls/report.h"
#include "analyze/calls/tap_input.h"
#include "collector/decode/tap_codec.h"
#include "correlate/decoder.h"
#include "evidence/reading.h"

enum { MAX_HOP_CALLS = 5000, GROWTH = 4 };

static const char how_to_trace[] = "build the program with -finstrument-functions, or use HOPTAP_SCOPE";

/* Passes on the events of a stretch of time, and maybe of one thread. */
struct filter {
    struct call_sink next;
    int64_t from_ns, to_ns;
    const uint64_t *thread_key;
    const int64_t *offsets_ns; /* if the times are event times: for each packet of the excerpt; or NULL */
    const struct tap_input *input;
};

/* A datagram's offset depends on its stream and its host. */
struct offset_search {
    const struct stream_list *streams;
    struct origin_table *origins;
    int64_t *offsets_ns;
};

static void note_offset(void *context, const struct decoded *decoded)
{
    const struct offset_search *search = context;
    const struct stream_settings *stream = &search->streams->items[decoded->stream];
    if (!stream->is_tap)
        return;
    struct tap_findings findings = tap_codec_findings(decoded->codec);
    uint16_t origin = findings.report_count ? findings.reports->origin : ORIGIN_UNKNOWN;
    search->offsets_ns[decoded->last_packet] =
        origin == ORIGIN_UNKNOWN ? stream->offset_ns : origin_table_get(search->origins, origin)->offset_ns;
}

/* For each packet. The caller frees them. NULL on failure. */
static int64_t *find_offsets(const struct evidence_options *options, const struct excerpt *excerpt, struct error *err)
{
    struct offset_search search = {options->streams, origin_table_create()};
    struct decoder *decoder = decoder_create(options->streams, options->lateness_ns, search.origins, err);
    if (decoder) {
        search.offsets_ns = must_calloc(excerpt->count + 1, sizeof *search.offsets_ns);
        decoder_set_visitor(decoder, note_offset, &search);
        for (size_t i = 0; i < excerpt->count; i++) {
            const struct packet packet = excerpt_packet(excerpt, i);
            decoder_feed(decoder, &packet, 1);
        }
    }
    decoder_free(decoder);
    origin_table_free(search.origins);
    return search.offsets_ns;
}

/* Of the datagram in hand. */
static int64_t offset_of(const struct filter *filter)
{
    return filter->offsets_ns ? filter->offsets_ns[tap_input_packet(filter->input)] : 0;
}

static void filter_events(void *context, const struct traced_thread *thread, const struct call_event *events,
                          size_t count)
{
    const struct filter *filter = context;
    if (!filter->next.events || (filter->thread_key && *filter->thread_key != thread->key))
        return;
    if (events->kind != CALL_GAP && events->kind != CALL_END) {
        const int64_t offset_ns = offset_of(filter);
        for (; count && events->time_ns < filter->from_ns - offset_ns; count--)
            events++;
        while (count && events[count - 1].time_ns >= filter->to_ns - offset_ns)
            count--;
    }
    filter->next.events(filter->next.context, thread, events, count);
}

static void read_excerpt(struct evidence *evidence, const struct excerpt *excerpt, struct profile *profile,
                         struct filter *filter, struct tap_call_options options)
{
    struct trace_request request = {.sysroot = evidence_options(evidence)->settings->sysroot,
                                    .names = profile->names,
                                    .sink = {filter_events, filter},
                                    .from_other_hosts = true};
    struct error unused; /* only a listing can fail */
    struct tap_input *input =
        tap_input_create(&request, &profile->facts, options, evidence_options(evidence)->lateness_ns, &unused);
    filter->input = input;
    for (size_t i = 0; i < excerpt->count; i++) {
        struct packet packet = excerpt_packet(excerpt, i);
        tap_input_take(input, &packet, 1);
    }
    tap_input_free(input);
}

/* Which of an excerpt's packets have a call or a mark that passes the filter. */
struct reach {
    struct filter filter;
    size_t begin, end;
};

static void reach_this_packet(struct reach *reach)
{
    const size_t packet = tap_input_packet(reach->filter.input);
    reach->begin = reach->end && reach->begin < packet ? reach->begin : packet;
    reach->end = reach->end > packet ? reach->end : packet + 1;
}

static void reach_events(void *context, const struct traced_thread *thread __attribute__((unused)),
                         const struct call_event *events, size_t count)
{
    if (count && events->kind != CALL_GAP && events->kind != CALL_END)
        reach_this_packet(context);
}

static void reach_mark(void *context, const struct traced_thread *thread __attribute__((unused)), int64_t time_ns)
{
    const struct filter *filter = &((struct reach *)context)->filter;
    if (time_ns >= filter->from_ns - offset_of(filter) && time_ns < filter->to_ns - offset_of(filter))
        reach_this_packet(context);
}

static bool skips_chunks(const struct excerpt *excerpt)
{
    for (size_t i = 1; i < excerpt->count; i++)
        if (excerpt->packets[i].chunk->serial > excerpt->packets[i - 1].chunk->serial + 1)
            return true;
    return false;
}

/*
 * Where the skew is in doubt, an excerpt also has chunks of quite another time, and all between would count as lost.
 * Gives a view of it that leaves those out.
 */
static struct excerpt part_near(struct evidence *evidence, const struct excerpt *excerpt, struct filter filter)
{
    if (!skips_chunks(excerpt))
        return *excerpt;
    struct reach reach = {filter};
    reach.filter.next = (struct call_sink){reach_events, &reach};
    reach.filter.from_ns -= evidence_options(evidence)->lateness_ns;
    reach.filter.to_ns += evidence_options(evidence)->lateness_ns;
    struct profile *unused = profile_create(NULL);
    read_excerpt(evidence, excerpt, unused, &reach.filter, (struct tap_call_options){reach_mark, &reach});
    profile_free(unused);
    const struct excerpt_packet *packets = excerpt->packets;
    while (reach.begin && packets[reach.begin - 1].chunk == packets[reach.begin].chunk)
        reach.begin--;
    while (reach.end && reach.end < excerpt->count && packets[reach.end].chunk == packets[reach.end - 1].chunk)
        reach.end++;
    return (struct excerpt){.packets = excerpt->packets + reach.begin, .count = reach.end - reach.begin};
}

static struct profile *profile_excerpt(struct evidence *evidence, const struct excerpt *excerpt, struct filter *filter,
                                       const char *build, struct call_watcher watcher)
{
    struct profile *profile = profile_create(NULL);
    struct call_engine *engine = call_engine_create(profile, watcher);
    filter->next = call_engine_sink(engine);
    read_excerpt(evidence, excerpt, profile, filter, (struct tap_call_options){.build = build});
    call_engine_finish(engine);
    return profile;
}

static struct profile *profile_period(struct evidence *evidence, const struct excerpt *excerpt,
                                      const struct calls_query *query, struct error *err)
{
    int64_t *offsets_ns = find_offsets(evidence_options(evidence), excerpt, err);
    if (!offsets_ns)
        return NULL;
    struct filter filter = {.from_ns = query->from_ns, .to_ns = query->to_ns, .offsets_ns = offsets_ns};
    struct excerpt near = part_near(evidence, excerpt, filter);
    filter.offsets_ns += near.count ? near.packets - excerpt->packets : 0;
    struct profile *profile = profile_excerpt(evidence, &near, &filter, query->build, (struct call_watcher){0});
    free(offsets_ns);
    return profile;
}

/* Reaches further and further back, for as long as the next step is likely to fit. */
static int load_end_of_period(struct evidence *evidence, struct calls_query *query, struct excerpt *excerpt,
                              struct error *err)
{
    int64_t loaded_from_ns = query->to_ns;
    query->from_ns = evidence_whole_from_ns(evidence, (struct window){query->from_ns, query->to_ns});
    *excerpt = (struct excerpt){0};
    for (int64_t length_ns = NS_PER_S / GROWTH;
         loaded_from_ns > query->from_ns && excerpt->chunks.length < MAX_EXCERPT_BYTES / GROWTH; length_ns *= GROWTH) {
        struct window window = {max_ns(query->from_ns, query->to_ns - length_ns), query->to_ns};
        struct excerpt longer;
        if (evidence_load(evidence, window, &longer, err))
            break;
        excerpt_free(excerpt);
        *excerpt = longer;
        loaded_from_ns = window.begin_ns;
    }
    if (loaded_from_ns == query->to_ns)
        return -1;
    query->from_ns = loaded_from_ns;
    return 0;
}

struct profile *evidence_profile(struct evidence *evidence, struct calls_query *query, struct error *why_not)
{
    struct excerpt excerpt;
    struct profile *profile = NULL;
    if (evidence_begin_reading(evidence, query->to_ns, why_not))
        return NULL;
    if (!load_end_of_period(evidence, query, &excerpt, why_not) &&
        (profile = profile_period(evidence, &excerpt, query, why_not))) {
        if (!excerpt.count)
            error_set(why_not, "The rolling capture has nothing from that time");
        else
            error_set(why_not, "No calls were traced in that time: %s", how_to_trace);
    }
    excerpt_free(&excerpt);
    evidence_end_reading(evidence);
    if (profile && profile->tree.nodes.count > 1)
        return profile;
    profile_free(profile);
    return NULL;
}

struct numbered_call {
    struct finished_call call;
    size_t number; /* a call ends after those that it made */
};

struct hop_search {
    struct marked_interval interval;
    ARRAY_OF(uint64_t) starters; /* threads with a mark at the start */
    bool found;
    uint64_t thread_key;
    ARRAY_OF(struct numbered_call) calls;
    uint64_t left_out;
};

static void take_mark(void *context, const struct traced_thread *thread, int64_t time_ns)
{
    struct hop_search *search = context;
    if (time_ns == search->interval.from_ns && search->starters.count < MAX_HOP_CALLS)
        *ARRAY_PUSH(search->starters) = thread->key;
    for (size_t i = 0; time_ns == search->interval.to_ns && i < search->starters.count; i++) {
        if (search->starters.items[i] == thread->key) {
            search->thread_key = thread->key;
            search->found = true;
        }
    }
}

static void take_call(void *context, const struct finished_call *call)
{
    struct hop_search *search = context;
    if (call->end_ns <= search->interval.from_ns || call->begin_ns >= search->interval.to_ns)
        return;
    bool holds_the_end = call->end_ns >= search->interval.to_ns;
    if (search->calls.count < MAX_HOP_CALLS + (size_t)holds_the_end * MAX_PATH_DEPTH) {
        struct numbered_call numbered = {*call, search->calls.count};
        *ARRAY_PUSH(search->calls) = numbered;
    } else {
        search->left_out++;
    }
}

static int in_order_of_entry(const void *a, const void *b)
{
    const struct numbered_call *first = a, *second = b;
    if (first->call.begin_ns != second->call.begin_ns)
        return first->call.begin_ns > second->call.begin_ns ? 1 : -1;
    if (first->call.depth != second->call.depth)
        return first->call.depth > second->call.depth ? 1 : -1;
    return (first->number > second->number) - (first->number < second->number);
}

static void add_calls(struct hop_search *search, const struct profile *profile, cJSON *answer)
{
    qsort(search->calls.items, search->calls.count, sizeof *search->calls.items, in_order_of_entry);
    cJSON *list = cJSON_GetObjectItem(answer, "calls"), *notes = cJSON_GetObjectItem(answer, "notes");
    for (size_t i = 0; i < search->calls.count; i++) {
        const struct finished_call *call = &search->calls.items[i].call;
        cJSON *row = json_add_object(list, NULL);
        json_add_text(row, "name", function_names_get(profile->names, call->function));
        json_add_integer(row, "depth", call->depth);
        json_add_integer(row, "begin_ns", call->begin_ns - search->interval.from_ns);
        json_add_integer(row, "end_ns", call->end_ns - search->interval.from_ns);
        if (call->incomplete)
            cJSON_AddNullToObject(row, "total_ns");
        else
            json_add_integer(row, "total_ns", max_ns(call->total_ns, 0));
    }
    if (profile->totals.probed_events)
        note_add(notes, "The hop includes what the probes cost; each call's own figure has that taken out.");
    if (search->left_out)
        note_add(notes, "Calls left out, past the first %d: %llu.", MAX_HOP_CALLS,
                 (unsigned long long)search->left_out);
    if (profile->totals.gaps)
        note_add(notes, "The thread's trace has gaps near this time, so calls may be missing.");
    if (profile->facts.missing_binary.text[0])
        note_add(notes, "Some functions have no names: %s. See evidence.sysroot.", profile->facts.missing_binary.text);
}

static int search_hop(struct evidence *evidence, const struct excerpt *excerpt, struct hop_search *search,
                      cJSON *answer, struct error *why_not)
{
    struct profile *profile = profile_create(NULL);
    read_excerpt(evidence, excerpt, profile, &(struct filter){0}, (struct tap_call_options){take_mark, search});
    profile_free(profile);
    if (!search->starters.count)
        return error_set(why_not, "The rolling capture no longer has this hop's marks");
    if (!search->found)
        return error_set(why_not, "The hop ends on another thread than it starts on");
    struct filter filter = {.to_ns = TIME_LIMIT, .thread_key = &search->thread_key};
    profile = profile_excerpt(evidence, excerpt, &filter, NULL, (struct call_watcher){NULL, take_call, search});
    if (search->calls.count)
        add_calls(search, profile, answer);
    profile_free(profile);
    return search->calls.count ? 0 : error_set(why_not, "No calls were traced in this hop: %s", how_to_trace);
}

int evidence_calls_between(struct evidence *evidence, struct marked_interval interval, cJSON *answer,
                           struct error *why_not)
{
    struct window window = {interval.from_ns + interval.offset_ns, interval.to_ns + interval.offset_ns};
    if (evidence_begin_reading(evidence, window.end_ns, why_not))
        return -1;
    struct excerpt excerpt = {0};
    struct hop_search search = {interval};
    int failure = evidence_load(evidence, window, &excerpt, why_not);
    if (!failure) {
        struct excerpt near =
            part_near(evidence, &excerpt, (struct filter){.from_ns = interval.from_ns, .to_ns = interval.to_ns + 1});
        failure = search_hop(evidence, &near, &search, answer, why_not);
    }
    excerpt_free(&excerpt);
    evidence_end_reading(evidence);
    free(search.starters.items);
    free(search.calls.items);
    return failure ? -1 : 0;
}
