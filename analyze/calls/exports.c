#include "analyze/calls/exports.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/json.h"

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
    json_add_text(list, NULL, text);
    char *quoted = cJSON_PrintUnformatted(list->child);
    cJSON_Delete(list);
    return quoted;
}

static void begin_event(struct chrome_trace *trace)
{
    fputs(trace->events++ ? ",\n" : "{\"traceEvents\":[\n", trace->out);
}

static void write_thread(void *context, const struct traced_thread *thread, int64_t first_ns)
{
    struct chrome_trace *trace = context;
    /* Times are microseconds in a double, which cannot hold a date to the nanosecond. Other threads may start sooner.
     */
    if (!trace->has_origin)
        trace->origin_ns =
            first_ns / (3600 * NS_PER_S) * (3600 * NS_PER_S) - (first_ns > 3600 * NS_PER_S ? 3600 * NS_PER_S : 0);
    trace->has_origin = true;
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

static void write_call(void *context, const struct finished_call *call)
{
    struct chrome_trace *trace = context;
    while (trace->quoted.count <= call->function)
        *ARRAY_PUSH(trace->quoted) = NULL;
    char **name = &trace->quoted.items[call->function];
    if (!*name)
        *name = quote(function_names_get(trace->names, call->function));
    begin_event(trace);
    fprintf(trace->out, "{\"ph\":\"X\",\"name\":%s,\"pid\":%u,\"tid\":%u", *name, call->pid, call->tid);
    write_microseconds(trace->out, "ts", call->begin_ns - trace->origin_ns);
    write_microseconds(trace->out, "dur", call->end_ns - call->begin_ns);
    fputs(call->incomplete ? ",\"args\":{\"incomplete\":true}}" : "}", trace->out);
}

struct call_watcher chrome_trace_watcher(struct chrome_trace *trace)
{
    return (struct call_watcher){write_thread, write_call, trace};
}

static void write_example(struct chrome_trace *trace, const struct example *example)
{
    write_thread(trace, &(struct traced_thread){0}, example->start_ns);
    for (size_t i = 0; i < example->calls.count; i++) {
        const struct example_call *call = &example->calls.items[i];
        int64_t begin_ns = example->start_ns + call->offset_ns;
        write_call(trace, &(struct finished_call){example->pid, example->tid, call->function, call->depth, begin_ns,
                                                  begin_ns + max_ns(call->total_ns, 0)});
    }
}

void chrome_trace_add_examples(struct chrome_trace *trace, const struct profile *profile)
{
    const struct examples *examples = &profile->examples;
    bool typical_written = !examples->sample_count;
    trace->names = profile->names;
    for (size_t i = 0; i < examples->slowest_count; i++) {
        write_example(trace, &examples->slowest[i]);
        typical_written |= examples->slowest[i].start_ns == examples->sample[0].start_ns;
    }
    if (!typical_written)
        write_example(trace, &examples->sample[0]);
}

void chrome_trace_finish(struct chrome_trace *trace)
{
    fprintf(trace->out, "%s\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"origin_ns\":\"%" PRId64 "\"}}\n",
            trace->events ? "" : "{\"traceEvents\":[", trace->origin_ns);
    for (size_t i = 0; i < trace->quoted.count; i++)
        cJSON_free(trace->quoted.items[i]);
    free(trace->quoted.items);
}
