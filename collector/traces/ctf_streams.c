#include "collector/traces/ctf_streams.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "collector/traces/ctf_folders.h"

/* Takes over the library's error. Its first cause is the deepest, and the most telling. */
static int library_error(struct error *err, const char *what)
{
    const bt_error *error = bt_current_thread_take_error();
    if (!error || !bt_error_get_cause_count(error))
        error_set(err, "%s: libbabeltrace2 gives no reason", what);
    else
        error_set(err, "%s: %s", what, bt_error_cause_get_message(bt_error_borrow_cause_by_index(error, 0)));
    if (error)
        bt_error_release(error);
    return -1;
}

/* NULL when the source has no answer. */
static const bt_value *ask(const bt_component_class_source *class, const char *question, const bt_value *params)
{
    const bt_value *answer = NULL;
    bt_query_executor *executor =
        bt_query_executor_create(bt_component_class_source_as_component_class_const(class), question, params);
    if (!executor || bt_query_executor_query(executor, &answer) != BT_QUERY_EXECUTOR_QUERY_STATUS_OK) {
        bt_current_thread_clear_error();
        answer = NULL;
    }
    bt_query_executor_put_ref(executor);
    return answer;
}

static const bt_value *entry(const bt_value *map, const char *key)
{
    return map && bt_value_is_map(map) ? bt_value_map_borrow_entry_value_const(map, key) : NULL;
}

/* The chunks of a rotated trace share a group, and must be read together for their losses to add up. */
static char *group_of(const bt_component_class_source *class, const char *folder)
{
    bt_value *params = bt_value_map_create();
    bt_value_map_insert_string_entry(params, "type", "directory");
    bt_value_map_insert_string_entry(params, "input", folder);
    const bt_value *answer = ask(class, "babeltrace.support-info", params);
    const bt_value *group = entry(answer, "group");
    char *name = must_strdup(group && bt_value_is_string(group) ? bt_value_string_get(group) : folder);
    bt_value_put_ref(answer);
    bt_value_put_ref(params);
    return name;
}

static void widen_span(struct ctf_streams *streams, const bt_component_class_source *class, const bt_value *params)
{
    const bt_value *traces = ask(class, "babeltrace.trace-infos", params);
    for (uint64_t t = 0; traces && t < bt_value_array_get_length(traces); t++) {
        const bt_value *infos = entry(bt_value_array_borrow_element_by_index_const(traces, t), "stream-infos");
        for (uint64_t s = 0; infos && s < bt_value_array_get_length(infos); s++) {
            const bt_value *range = entry(bt_value_array_borrow_element_by_index_const(infos, s), "range-ns");
            if (!entry(range, "begin") || !entry(range, "end"))
                continue;
            int64_t begin_ns = bt_value_integer_signed_get(entry(range, "begin"));
            streams->begin_ns = streams->end_ns ? min_ns(streams->begin_ns, begin_ns) : begin_ns;
            streams->end_ns = max_ns(streams->end_ns, bt_value_integer_signed_get(entry(range, "end")));
        }
    }
    bt_value_put_ref(traces);
}

static int add_source(struct ctf_streams *streams, const bt_component_class_source *class, const bt_value *params,
                      const char *name, struct error *err)
{
    const bt_component_source *source;
    if (bt_graph_add_source_component(streams->graph, class, name, params, BT_LOGGING_LEVEL_NONE, &source)) {
        library_error(err, "the trace is damaged, cut short or not CTF 1.8");
        return error_prefix(err, "%s", name);
    }
    streams->trace_count++;
    for (uint64_t i = 0; i < bt_component_source_get_output_port_count(source); i++)
        *ARRAY_PUSH(streams->all) =
            (struct ctf_stream){.port = bt_component_source_borrow_output_port_by_index_const(source, i)};
    return 0;
}

static int add_sources(struct ctf_streams *streams, const bt_component_class_source *class,
                       const struct ctf_folders *folders, struct error *err)
{
    size_t count = folders->paths.count;
    char **groups = must_calloc(count, sizeof *groups);
    bool *added = must_calloc(count, sizeof *added);
    for (size_t i = 0; i < count; i++)
        groups[i] = count > 1 ? group_of(class, folders->paths.items[i]) : must_strdup("");
    int status = 0;
    for (size_t first = 0; first < count && status == 0; first++) {
        if (added[first])
            continue;
        bt_value *params = bt_value_map_create(), *inputs;
        bt_value_map_insert_empty_array_entry(params, "inputs", &inputs);
        for (size_t i = first; i < count; i++) {
            if (strcmp(groups[i], groups[first]) == 0) {
                bt_value_array_append_string_element(inputs, folders->paths.items[i]);
                added[i] = true;
            }
        }
        status = add_source(streams, class, params, folders->paths.items[first], err);
        /* It reads the trace's metadata and index a second time, and only a progress bar needs it. */
        if (status == 0 && isatty(STDERR_FILENO))
            widen_span(streams, class, params);
        bt_value_put_ref(params);
    }
    for (size_t i = 0; i < count; i++)
        free(groups[i]);
    free(groups);
    free(added);
    return status;
}

static struct ctf_streams *streams_of(bt_self_component_sink *sink)
{
    return bt_self_component_get_data(bt_self_component_sink_as_self_component(sink));
}

static bt_component_class_initialize_method_status sink_initialize(bt_self_component_sink *sink,
                                                                   bt_self_component_sink_configuration *configuration,
                                                                   const bt_value *params, void *data)
{
    (void)configuration, (void)params;
    struct ctf_streams *streams = data;
    bt_self_component_set_data(bt_self_component_sink_as_self_component(sink), streams);
    for (size_t i = 0; i < streams->all.count; i++) {
        char name[24];
        snprintf(name, sizeof name, "%zu", i);
        if (bt_self_component_sink_add_input_port(sink, name, NULL, &streams->all.items[i].input))
            return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_ERROR;
    }
    return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_OK;
}

static bt_component_class_sink_consume_method_status sink_consume(bt_self_component_sink *sink)
{
    struct ctf_stream *stream = streams_of(sink)->hungry;
    stream->taken = stream->batch_length = 0;
    if (!stream->iterator && bt_message_iterator_create_from_sink_component(sink, stream->input, &stream->iterator))
        return BT_COMPONENT_CLASS_SINK_CONSUME_METHOD_STATUS_ERROR;
    uint64_t length;
    bt_message_iterator_next_status status = bt_message_iterator_next(stream->iterator, &stream->batch, &length);
    if (status == BT_MESSAGE_ITERATOR_NEXT_STATUS_OK)
        stream->batch_length = length;
    else if (status != BT_MESSAGE_ITERATOR_NEXT_STATUS_END)
        return BT_COMPONENT_CLASS_SINK_CONSUME_METHOD_STATUS_ERROR;
    return BT_COMPONENT_CLASS_SINK_CONSUME_METHOD_STATUS_OK;
}

/* The library's own muxer gives up on valid traces whose packets overlap in time, so every stream gets a port. */
static int add_sink(struct ctf_streams *streams, struct error *err)
{
    const bt_component_sink *sink;
    bt_component_class_sink *class = bt_component_class_sink_create("streams", sink_consume);
    bt_component_class_sink_set_initialize_method(class, sink_initialize);
    int status = bt_graph_add_sink_component_with_initialize_method_data(streams->graph, class, "streams", NULL,
                                                                         streams, BT_LOGGING_LEVEL_NONE, &sink);
    bt_component_class_sink_put_ref(class);
    for (size_t i = 0; i < streams->all.count && status == 0; i++)
        status = bt_graph_connect_ports(streams->graph, streams->all.items[i].port,
                                        bt_component_sink_borrow_input_port_by_index_const(sink, i), NULL);
    return status ? library_error(err, "cannot connect the trace's streams") : 0;
}

static int build_graph(struct ctf_streams *streams, const struct ctf_folders *folders, struct error *err)
{
    const bt_plugin *plugin;
    bt_logging_set_global_level(BT_LOGGING_LEVEL_NONE);
    if (bt_plugin_find("ctf", BT_TRUE, BT_FALSE, BT_TRUE, BT_TRUE, BT_FALSE, &plugin) != BT_PLUGIN_FIND_STATUS_OK)
        return library_error(err, "libbabeltrace2's plugin `ctf` is not installed");
    streams->graph = bt_graph_create(0);
    int status =
        add_sources(streams, bt_plugin_borrow_source_component_class_by_name_const(plugin, "fs"), folders, err);
    bt_plugin_put_ref(plugin);
    return status ?: add_sink(streams, err);
}

int ctf_streams_open(struct ctf_streams *streams, const char *const *paths, size_t count, struct error *err)
{
    struct ctf_folders folders = {0};
    int status = 0;
    for (size_t i = 0; i < count && status == 0; i++)
        status = ctf_folders_add(&folders, paths[i], err);
    if (status == 0)
        status = build_graph(streams, &folders, err);
    ctf_folders_free(&folders);
    return status;
}

void ctf_streams_close(struct ctf_streams *streams)
{
    for (size_t i = 0; i < streams->all.count; i++) {
        struct ctf_stream *stream = &streams->all.items[i];
        while (stream->taken < stream->batch_length)
            bt_message_put_ref(stream->batch[stream->taken++]);
        bt_message_iterator_put_ref(stream->iterator);
    }
    bt_graph_put_ref(streams->graph);
    free(streams->all.items);
}

int ctf_streams_peek(struct ctf_streams *streams, struct ctf_stream *stream, const bt_message **message,
                     struct error *err)
{
    if (stream->taken == stream->batch_length) {
        streams->hungry = stream;
        if (bt_graph_run_once(streams->graph) != BT_GRAPH_RUN_ONCE_STATUS_OK) {
            library_error(err, "the stream is damaged or cut short");
            return error_prefix(err, "%s", bt_port_get_name(bt_port_output_as_port_const(stream->port)));
        }
        if (!stream->batch_length)
            return 0;
    }
    *message = stream->batch[stream->taken];
    return 1;
}

int ctf_streams_take(struct ctf_streams *streams, struct ctf_stream *stream, const bt_message **message,
                     struct error *err)
{
    int status = ctf_streams_peek(streams, stream, message, err);
    stream->taken += status > 0;
    return status;
}
