/* The function entries and exits that LTTng's liblttng-ust-cyg-profile records, as call events. */
#include <stdio.h>

#include "base/log.h"
#include "collector/traces/address_space.h"
#include "collector/traces/ctf.h"

enum { MAX_PROCESSES = 256, MAX_THREADS = 4096, THREAD_NAME_BYTES = 32 };

struct process {
    uint64_t pid;
    struct address_space space;
    struct loaded_file announced; /* its build ID comes in an event of its own */
};

struct lttng_reader {
    const struct trace_request *request;
    struct binaries *binaries;
    ARRAY_OF(struct process) processes;
    ARRAY_OF(uint64_t) threads; /* with events since the last loss */
    uint64_t loss_edges;
    bool looked_ahead, warned_of_threads, warned_of_files;
};

static bool ends_with(const char *text, const char *end)
{
    size_t length = strlen(text);
    return length >= strlen(end) && strcmp(text + length - strlen(end), end) == 0;
}

static uint64_t number_of(const struct trace_event *event, const char *name)
{
    uint64_t number = 0;
    trace_event_number(event, name, &number);
    return number;
}

static void copy_text(const struct trace_event *event, const char *name, char *out, size_t size)
{
    const struct trace_field *field = trace_event_field(event, name);
    bool is_text = field && field->value.kind == VALUE_TEXT;
    snprintf(out, size, "%.*s", is_text ? (int)field->value.text.length : 0, is_text ? field->value.text.bytes : "");
}

static void free_process(struct process *process)
{
    address_space_free(&process->space);
    free(process->announced.path);
}

static struct process *process_of(struct lttng_reader *reader, const struct trace_event *event)
{
    uint64_t pid = number_of(event, "vpid");
    for (size_t i = reader->processes.count; i-- > 0;)
        if (reader->processes.items[i].pid == pid)
            return &reader->processes.items[i];
    if (reader->processes.count == MAX_PROCESSES) {
        free_process(&reader->processes.items[0]);
        ARRAY_REMOVE(reader->processes, 0, 1);
    }
    struct process *process = ARRAY_PUSH(reader->processes);
    *process = (struct process){pid, {reader->binaries}};
    return process;
}

static void take_file(struct process *process, const struct trace_event *event)
{
    char path[4096];
    copy_text(event, "path", path, sizeof path);
    uint64_t start = number_of(event, "baddr"), is_pic = 1;
    trace_event_number(event, "is_pic", &is_pic);
    free(process->announced.path);
    process->announced =
        (struct loaded_file){start, number_of(event, "memsz"), is_pic ? 0 : start, true, must_strdup(path)};
    address_space_load(&process->space, &process->announced);
}

static void take_build_id(struct process *process, const struct trace_event *event)
{
    char list[256]; /* the bytes, as a JSON array of numbers */
    struct loaded_file *file = &process->announced;
    if (!file->path || file->start != number_of(event, "baddr"))
        return;
    copy_text(event, "build_id", list, sizeof list);
    file->id = (struct build_id){0};
    for (char *at = list; (at = strpbrk(at, "0123456789")) && file->id.length < BUILD_ID_BYTES;)
        file->id.bytes[file->id.length++] = strtoul(at, &at, 10);
    address_space_load(&process->space, file);
}

/* A process that was running already lists its files after its first calls; in a snapshot, at the very end. */
static void look_ahead_for_files(struct lttng_reader *reader)
{
    struct error unused; /* the reading proper will meet it too */
    struct ctf_reader *trace = ctf_open(&reader->request->path, 1, &unused);
    bool is_new = false;
    for (struct trace_event event; trace && ctf_next(trace, &event, &unused) > 0;) {
        bool lists_file = ends_with(event.type, "_statedump:bin_info");
        if (!lists_file && !ends_with(event.type, "_statedump:build_id"))
            continue;
        struct process *process = process_of(reader, &event);
        if (lists_file && (is_new = !address_space_holds(&process->space, number_of(&event, "baddr"))))
            take_file(process, &event);
        else if (!lists_file && is_new)
            take_build_id(process, &event);
    }
    ctf_close(trace);
    reader->looked_ahead = true;
}

static struct process *process_that_ran(struct lttng_reader *reader, const struct trace_event *event, uint64_t address)
{
    struct process *process = process_of(reader, event);
    if (reader->request->symbols || reader->warned_of_files || address_space_holds(&process->space, address))
        return process;
    if (!reader->looked_ahead) {
        look_ahead_for_files(reader);
        process = process_of(reader, event);
    }
    reader->warned_of_files = !address_space_holds(&process->space, address);
    if (reader->warned_of_files)
        log_warning("the trace does not say which files some functions are in, so they are named by their addresses; "
                    "use 'lttng enable-event -u lttng_ust_statedump:*,lttng_ust_lib:*', or --symbols");
    return process;
}

static void tell_gap(struct lttng_reader *reader, size_t thread_count)
{
    const struct call_sink *sink = &reader->request->sink;
    for (size_t i = 0; i < thread_count; i++)
        sink->events(sink->context, &(struct traced_thread){reader->threads.items[i]},
                     &(struct call_event){.kind = CALL_GAP}, 1);
    ARRAY_REMOVE(reader->threads, 0, thread_count);
}

static void know_thread(struct lttng_reader *reader, uint64_t key)
{
    for (size_t i = reader->threads.count; i-- > 0;)
        if (reader->threads.items[i] == key)
            return;
    if (reader->threads.count == MAX_THREADS)
        tell_gap(reader, 1);
    *ARRAY_PUSH(reader->threads) = key;
}

static void take_call(struct lttng_reader *reader, const struct trace_event *event, enum call_event_kind kind)
{
    uint64_t tid = 0, address;
    bool has_address = trace_event_number(event, "addr", &address);
    struct process *process = has_address ? process_that_ran(reader, event, address) : process_of(reader, event);
    if (!trace_event_number(event, "vtid", &tid) && !trace_event_number(event, "pthread_id", &tid) &&
        !reader->warned_of_threads) {
        log_warning("the trace does not name threads, so all calls count as one thread's; use 'lttng add-context -u -t "
                    "vtid -t vpid'");
        reader->warned_of_threads = true;
    }
    struct call_event call = {event->time_ns, .kind = kind};
    if (has_address)
        call.function = address_space_function(&process->space, address, false);
    if (kind == CALL_ENTER && trace_event_number(event, "call_site", &call.address))
        call.caller = address_space_function(&process->space, call.address, true);
    char name[THREAD_NAME_BYTES];
    copy_text(event, "procname", name, sizeof name);
    struct traced_thread thread = {process->pid << 32 ^ tid, (uint32_t)process->pid, (uint32_t)tid, name};
    know_thread(reader, thread.key);
    reader->request->sink.events(reader->request->sink.context, &thread, &call, 1);
}

static void take_event(struct lttng_reader *reader, const struct trace_event *event, uint64_t loss_edges)
{
    /* A loss is reported for a CPU, and any thread may have run there. */
    if (loss_edges != reader->loss_edges)
        tell_gap(reader, reader->threads.count);
    reader->loss_edges = loss_edges;
    const char *type = event->type;
    if (ends_with(type, ":func_entry"))
        take_call(reader, event, CALL_ENTER);
    else if (ends_with(type, ":func_exit"))
        take_call(reader, event, CALL_LEAVE);
    else if (ends_with(type, "_statedump:bin_info") || ends_with(type, "_lib:load") || ends_with(type, "_dl:dlopen"))
        take_file(process_of(reader, event), event);
    else if (ends_with(type, ":build_id"))
        take_build_id(process_of(reader, event), event);
}

int ctf_read_calls(const struct trace_request *request, struct trace_facts *facts, struct error *err)
{
    struct lttng_reader reader = {request, binaries_create(request, facts, err)};
    struct ctf_reader *trace = reader.binaries ? ctf_open(&request->path, 1, err) : NULL;
    int status = -1;
    if (trace) {
        for (struct trace_event event; (status = ctf_next(trace, &event, err)) > 0;)
            take_event(&reader, &event, ctf_losses(trace).edges);
        snprintf(facts->input, sizeof facts->input, "LTTng");
        facts->lost_events = ctf_losses(trace).discarded_events;
        facts->overflows = ctf_losses(trace).discarded_packets + ctf_losses(trace).uncounted_gaps;
        ctf_close(trace);
    }
    for (size_t i = 0; i < reader.processes.count; i++)
        free_process(&reader.processes.items[i]);
    free(reader.processes.items);
    free(reader.threads.items);
    if (reader.binaries)
        binaries_free(reader.binaries);
    return status;
}
