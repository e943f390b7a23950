/* The calls in the text that `perf script` prints for a branch trace. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/slot_table.h"
#include "collector/traces/calls.h"
#include "collector/traces/perf/script_line.h"
#include "collector/traces/symbols.h"

enum { MOST_THREADS = 1 << 14, LONGEST_LINE = 1 << 16, DIRECT_CALL_BYTES = 5 };

#define HOW_TO_PRINT "perf script --ns --itrace=be -F pid,tid,time,flags,ip,sym,symoff,addr"

struct script_thread {
    struct traced_thread identity;
    uint32_t function;
    bool running, has_stack, in_stub;
};

struct script {
    const struct trace_request *request;
    struct trace_facts *facts;
    struct symbols *listing;
    struct slot_table slots;
    struct script_thread *threads;
    uint64_t branches, without_flags;
    int time_decimals;
};

static void emit(struct script *script, struct script_thread *thread, struct call_event event)
{
    thread->has_stack = event.kind != CALL_GAP;
    thread->running = thread->has_stack && event.kind != CALL_PAUSE;
    thread->function = event.function;
    script->request->sink.events(script->request->sink.context, &thread->identity, &event, 1);
}

static struct script_thread *thread_of(struct script *script, const struct script_line *line)
{
    int slot = slot_table_find(&script->slots, line->tid);
    if (slot == NO_SLOT) {
        bool reused;
        slot = slot_table_claim(&script->slots, line->tid, &reused);
        script->threads[slot].identity.name = NULL;
        if (reused)
            emit(script, &script->threads[slot], (struct call_event){.kind = CALL_END});
        script->threads[slot] =
            (struct script_thread){.identity = {line->tid, line->pid, line->tid, .from_branches = true}};
    }
    script->threads[slot].identity.name = line->thread_name;
    return &script->threads[slot];
}

static uint32_t function_at(struct script *script, struct branch_end *place)
{
    struct symbol *symbol =
        !place->name && script->listing ? symbols_at_address(script->listing, place->address) : NULL;
    if (symbol) {
        place->name = symbol_name(symbol);
        place->is_entry = symbol->start == place->address && !symbol->is_cold_part;
        place->is_inside = symbol->start != place->address;
    }
    return place->name ? function_names_add(script->request->names, place->name, strlen(place->name)) : NO_FUNCTION;
}

/* Code without a name is mostly a PLT stub, whose jump unwinds nothing. */
static bool may_be_stub(const struct branch_end *place)
{
    return !place->name || name_is_of_stub(place->name);
}

/* The text may begin anywhere, and leaves jumps out if it was printed with --itrace=cr. */
static void reach_branch(struct script *script, struct script_thread *thread, struct script_line *line)
{
    struct call_event event = {.time_ns = line->time_ns, .address = line->from.address};
    event.function = function_at(script, &line->from);
    event.kind = !thread->running ? CALL_RESUME : thread->in_stub || !line->from.name ? CALL_TAIL : CALL_LAND;
    if (!thread->running || event.function != thread->function)
        emit(script, thread, event);
}

static void follow_branch(struct script *script, struct script_line *line)
{
    struct script_thread *thread = thread_of(script, line);
    if (!line->starts_trace)
        reach_branch(script, thread, line);
    struct call_event event = {.time_ns = line->time_ns, .address = line->to.address};
    event.function = function_at(script, &line->to);
    if (line->starts_trace) {
        event.kind = CALL_RESUME;
    } else if (line->branch == BRANCH_CALL || line->branch == BRANCH_INTERRUPT) {
        /* Calling the next instruction is a way to learn one's own address. */
        if (!line->to.is_entry && line->to.address == line->from.address + DIRECT_CALL_BYTES)
            return;
        event.kind = CALL_ENTER;
        /* An interrupt returns to the instruction that it kept from running. */
        event.address = line->from.address - (line->branch == BRANCH_INTERRUPT);
    } else if (line->branch == BRANCH_RETURN) {
        event.kind = CALL_RETURN;
    } else if (!line->from.name && line->to.is_inside) {
        event.kind = CALL_LAND; /* no stub does that, but longjmp does, from a libc without symbols */
    } else {
        event.kind = line->to.is_entry || !line->to.name || may_be_stub(&line->from) ? CALL_TAIL : CALL_LAND;
    }
    thread->in_stub = may_be_stub(&line->to);
    bool is_jump = event.kind == CALL_TAIL || event.kind == CALL_LAND;
    if (!is_jump || (!line->ends_trace && event.function != thread->function))
        emit(script, thread, event);
    if (line->ends_trace)
        emit(script, thread, (struct call_event){.time_ns = line->time_ns, .kind = CALL_PAUSE});
}

static void lose_stack(struct script *script, struct script_thread *thread)
{
    thread->identity.name = NULL;
    if (thread->has_stack)
        emit(script, thread, (struct call_event){.kind = CALL_GAP});
}

static void follow_error(struct script *script, const struct script_line *line)
{
    script->facts->overflows += line->kind == LINE_OVERFLOW;
    script->facts->decode_errors += line->kind == LINE_ERROR;
    int slot = slot_table_find(&script->slots, line->tid);
    if (slot != NO_SLOT)
        lose_stack(script, &script->threads[slot]);
    /* Lines without a thread ID count as thread 0. */
    for (uint32_t i = 0; slot == NO_SLOT && i < script->slots.count; i++)
        if (line->tid == UINT32_MAX || !script->threads[i].identity.tid)
            lose_stack(script, &script->threads[i]);
}

static void follow_line(struct script *script, char *text)
{
    struct script_line line = script_line_parse(text);
    if (line.kind == LINE_BRANCH) {
        script->branches++;
        script->time_decimals = line.time_decimals;
        follow_branch(script, &line);
    } else if (line.kind == LINE_OVERFLOW || line.kind == LINE_ERROR) {
        follow_error(script, &line);
    } else if (line.kind != LINE_COMMENT) {
        script->without_flags += line.kind == LINE_BRANCH_WITHOUT_FLAGS;
        script->facts->skipped_lines++;
    }
}

static void follow_lines(struct script *script, FILE *file)
{
    char *text = must_calloc(LONGEST_LINE, 1);
    for (bool in_long_line = false; fgets(text, LONGEST_LINE, file);) {
        bool is_cut = text[LONGEST_LINE - 2] && text[LONGEST_LINE - 2] != '\n';
        if (!in_long_line && !is_cut)
            follow_line(script, text);
        script->facts->skipped_lines += is_cut && !in_long_line;
        in_long_line = is_cut;
        text[LONGEST_LINE - 2] = '\0';
    }
    free(text);
}

static int conclude(const struct script *script, struct error *err)
{
    struct stat status;
    bool is_standard_input = strcmp(script->request->path, "-") == 0;
    const char *path = is_standard_input ? "standard input" : script->request->path;
    if (!script->branches && script->without_flags)
        return error_set(err, "%s does not say which branches are calls; print it with `" HOW_TO_PRINT "`", path);
    if (!script->branches && (is_standard_input || (!stat(path, &status) && !S_ISREG(status.st_mode))))
        return error_set(err,
                         "%s is not the text of `" HOW_TO_PRINT "`. Any other trace, such as a perf.data or a "
                         "capture, must be saved and named as a file",
                         path);
    if (!script->branches)
        return error_set(err,
                         "%s is no trace that hopstitch knows: a capture of the tap, a perf.data, an LTTng folder, "
                         "a saved profile, or the text of `" HOW_TO_PRINT "`",
                         path);
    snprintf(script->facts->input, sizeof script->facts->input, "perf script");
    if (script->time_decimals < 9) {
        script->facts->resolution_ns = 1;
        for (int i = script->time_decimals; i < 9; i++)
            script->facts->resolution_ns *= 10;
        log_warning("the times in %s are rounded; print them with perf script --ns", path);
    }
    return 0;
}

int perf_script_read_calls(const struct trace_request *request, struct trace_facts *facts, struct error *err)
{
    struct script script = {request, facts};
    if (request->symbols) {
        script.listing = symbols_open_listing(request->symbols, err);
        if (!script.listing)
            return -1;
    }
    FILE *file = strcmp(request->path, "-") == 0 ? stdin : fopen(request->path, "re");
    if (file) {
        slot_table_init(&script.slots, MOST_THREADS);
        script.threads = must_calloc(MOST_THREADS, sizeof *script.threads);
        follow_lines(&script, file);
        slot_table_free(&script.slots);
        free(script.threads);
    }
    int result = !file || ferror(file) ? error_set(err, "cannot read %s: %m", request->path) : conclude(&script, err);
    if (file && file != stdin)
        fclose(file);
    symbols_free(script.listing);
    return result;
}
