#include "analyze/calls/exports.h"

#include <inttypes.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"

/* NOLINTNEXTLINE(misc-no-recursion): no path is deeper than MAX_PATH_DEPTH */
static void fold(const struct profile *profile, const struct call_tree *tree, uint32_t parent, struct buffer *path,
                 FILE *out)
{
    size_t length = path->length;
    EACH_CHILD(child, tree, parent) {
        const struct call_node *node = &tree->nodes.items[child];
        if (length)
            buffer_append(path, ";", 1);
        for (const char *at = function_names_get(profile->names, node->function); *at; at++)
            *buffer_extend(path, 1) = *at == ';' ? ':' : *at;
        if (node->sums.self_ns > 0)
            fprintf(out, "%s %" PRId64 "\n", buffer_text(path), node->sums.self_ns);
        fold(profile, tree, child, path, out);
        path->length = length;
    }
}

void export_folded(const struct profile *profile, const char *root, FILE *out)
{
    struct call_tree tree = profile_rooted_tree(profile, root);
    struct buffer path = {0};
    fold(profile, &tree, tree.top, &path, out);
    buffer_free(&path);
    call_tree_free(&tree);
}

static char *quote(const char *text)
{
    cJSON *list = cJSON_CreateArray();
    struct buffer printable = {0}; /* in the value too, which a viewer shows */
    text_append_printable(&printable, text, strlen(text));
    json_add_text(list, NULL, buffer_text(&printable));
    buffer_free(&printable);
    char *quoted = cJSON_PrintUnformatted(list->child);
    cJSON_Delete(list);
    return quoted;
}

static void begin_event(struct chrome_trace *trace)
{
    fputs(trace->events++ ? ",\n" : "{\"traceEvents\":[\n", trace->out);
}

/* Times are microseconds in a double, which cannot hold a date to the nanosecond. Other threads may start sooner. */
static void choose_origin(struct chrome_trace *trace, int64_t first_ns)
{
    const int64_t hour_ns = 3600 * NS_PER_S;
    if (!trace->has_origin)
        trace->origin_ns = max_ns(first_ns / hour_ns - 1, 0) * hour_ns;
    trace->has_origin = true;
}

static void write_thread(void *context, const struct traced_thread *thread, int64_t first_ns)
{
    struct chrome_trace *trace = context;
    choose_origin(trace, first_ns);
    trace->has_equal_times |= thread->from_branches;
    if (!thread->name || !*thread->name)
        return;
    char *name = quote(thread->name);
    begin_event(trace);
    fprintf(trace->out, "{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%u,\"tid\":%u,\"args\":{\"name\":%s}}",
            thread->pid, thread->tid, name);
    cJSON_free(name);
}

static void write_microseconds(FILE *out, const char *key, int64_t time_ns)
{
    fprintf(out, ",\"%s\":%s%lld.%03lld", key, time_ns < 0 ? "-" : "", llabs(time_ns / 1000), llabs(time_ns % 1000));
}

static void write_event(struct chrome_trace *trace, char phase, const struct finished_call *call)
{
    while (trace->quoted.count <= call->function)
        *ARRAY_PUSH(trace->quoted) = NULL;
    char **name = &trace->quoted.items[call->function];
    if (!*name)
        *name = quote(function_names_get(trace->names, call->function));
    begin_event(trace);
    fprintf(trace->out, "{\"ph\":\"%c\",\"name\":%s,\"pid\":%u,\"tid\":%u", phase, *name, call->pid, call->tid);
    write_microseconds(trace->out, "ts", (phase == 'E' ? call->end_ns : call->begin_ns) - trace->origin_ns);
    if (phase == 'X')
        write_microseconds(trace->out, "dur", call->end_ns - call->begin_ns);
    fputs(call->incomplete ? ",\"args\":{\"incomplete\":true}}" : "}", trace->out);
}

static void write_begin(void *context, const struct finished_call *call)
{
    struct chrome_trace *trace = context;
    if (trace->in_pairs)
        write_event(trace, 'B', call);
}

static void write_end(void *context, const struct finished_call *call)
{
    struct chrome_trace *trace = context;
    write_event(trace, trace->in_pairs ? 'E' : 'X', call);
}

struct call_watcher chrome_trace_watcher(struct chrome_trace *trace)
{
    return (struct call_watcher){write_thread, write_end, trace, write_begin};
}

/* Without the probes' cost, a call may seem to begin before the last has ended, or to outlast its caller. */
static void write_example(struct chrome_trace *trace, const struct example *example)
{
    ARRAY_OF(struct finished_call) open = {0};
    int64_t now_ns = example->start_ns;
    for (size_t i = 0; i <= example->calls.count; i++) {
        const struct example_call *call = i < example->calls.count ? &example->calls.items[i] : NULL;
        for (; open.count > (call ? call->depth : 0); open.count--) {
            if (trace->in_pairs)
                write_event(trace, 'E', &open.items[open.count - 1]);
            now_ns = open.items[open.count - 1].end_ns;
        }
        if (!call)
            break;
        int64_t latest_ns = open.count ? open.items[open.count - 1].end_ns : TIME_LIMIT - 1;
        int64_t begin_ns = min_ns(example->start_ns + min_ns(call->offset_ns, TIME_LIMIT - 1), latest_ns);
        now_ns = max_ns(now_ns, begin_ns);
        int64_t end_ns = max_ns(now_ns, min_ns(begin_ns + max_ns(call->total_ns, 0), latest_ns));
        struct finished_call *begun = ARRAY_PUSH(open);
        *begun = (struct finished_call){example->pid, example->tid, call->function, call->depth, now_ns, end_ns};
        write_event(trace, trace->in_pairs ? 'B' : 'X', begun);
    }
    free(open.items);
}

static int earliest_first(const void *a, const void *b)
{
    const struct example *first = a, *second = b;
    return (first->start_ns > second->start_ns) - (first->start_ns < second->start_ns);
}

void chrome_trace_add_examples(struct chrome_trace *trace, const struct profile *profile)
{
    const struct examples *examples = &profile->examples;
    struct example shown[SLOWEST_KEPT + 1];
    size_t count = 0;
    bool has_typical = !examples->sample_count;
    for (; count < examples->slowest_count; count++) {
        shown[count] = examples->slowest[count];
        has_typical |= shown[count].start_ns == examples->sample[0].start_ns;
    }
    if (!has_typical)
        shown[count++] = examples->sample[0];
    qsort(shown, count, sizeof *shown, earliest_first);
    trace->names = profile->names;
    for (size_t i = 0; i < count; i++) {
        choose_origin(trace, shown[i].start_ns);
        write_example(trace, &shown[i]);
    }
}

void chrome_trace_finish(struct chrome_trace *trace)
{
    fprintf(trace->out, "%s\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"origin_ns\":\"%" PRId64 "\"}}\n",
            trace->events ? "" : "{\"traceEvents\":[", trace->origin_ns);
    for (size_t i = 0; i < trace->quoted.count; i++)
        cJSON_free(trace->quoted.items[i]);
    free(trace->quoted.items);
}
