/* The provider `linux`: each CPU's thread, and each thread's name, status and system call, from a kernel trace. */
#include "analyze/state/provider.h"
#include "base/text.h"

/* Bits of a task's state, as sched_switch gives it. Higher ones mark preemption. 0x40 was death before Linux 4.14,
 * and is now the parking of a CPU's own threads when it goes offline. */
enum { TASK_STATE_BITS = 0xFF, TASK_EXIT_BITS = 0x70 };
/* lttng_statedump_process_state's `status`. */
enum { DUMP_WAIT_FORK = 1, DUMP_WAIT_CPU, DUMP_EXIT, DUMP_ZOMBIE, DUMP_WAIT, DUMP_RUN, DUMP_DEAD };

struct attribute_name {
    char text[48];
};

static struct attribute_name name_of(const char *folder, int64_t number, const char *leaf)
{
    struct attribute_name name;
    char *at = stpcpy(name.text, folder);
    stpcpy(at + text_from_number(at, number), leaf);
    return name;
}

/* -1 if the event has no such number. */
static int64_t number_in(const struct hopstitch_event *event, const char *field)
{
    struct hopstitch_value value = event->field(event, field);
    return value.kind == HOPSTITCH_INTEGER ? value.integer : -1;
}

/* Thread 0 is left out: it is another idle task on each CPU. */
static void set_thread(struct hopstitch_state *state, int64_t tid, const char *leaf, struct hopstitch_value value)
{
    if (tid > 0)
        state->set(state, name_of("threads/", tid, leaf).text, value);
}

static void set_status(struct hopstitch_state *state, int64_t tid, const char *status)
{
    set_thread(state, tid, "/status", hopstitch_text(status));
}

static void set_name(struct hopstitch_state *state, int64_t tid, const struct hopstitch_event *event, const char *field)
{
    struct hopstitch_value name = event->field(event, field);
    if (name.kind == HOPSTITCH_TEXT)
        set_thread(state, tid, "/name", name);
}

static struct hopstitch_value status_of(struct hopstitch_state *state, int64_t tid)
{
    return state->get(state, name_of("threads/", tid, "/status").text);
}

static bool is_text(struct hopstitch_value value, const char *text)
{
    return value.kind == HOPSTITCH_TEXT && value.length == strlen(text) && memcmp(value.text, text, value.length) == 0;
}

static int64_t running_thread(struct hopstitch_state *state, const struct hopstitch_event *event)
{
    struct hopstitch_value tid = state->get(state, name_of("cpus/", number_in(event, "cpu_id"), "/tid").text);
    return tid.kind == HOPSTITCH_INTEGER ? tid.integer : -1;
}

static const char *status_after_switch(int64_t task_state)
{
    if (!(task_state & TASK_STATE_BITS))
        return "runnable";
    return task_state & TASK_EXIT_BITS ? "exited" : "blocked";
}

static void on_switch(const struct hopstitch_event *event, struct hopstitch_state *state)
{
    int64_t cpu = number_in(event, "cpu_id"), previous = number_in(event, "prev_tid");
    int64_t next = number_in(event, "next_tid");
    if (cpu >= 0 && next >= 0)
        state->set(state, name_of("cpus/", cpu, "/tid").text, hopstitch_integer(next));
    const char *status = status_after_switch(number_in(event, "prev_state"));
    set_name(state, previous, event, "prev_comm");
    set_status(state, previous, status);
    if (strcmp(status, "exited") == 0)
        set_thread(state, previous, "/syscall", hopstitch_none());
    set_name(state, next, event, "next_comm");
    set_status(state, next, "running");
}

static void on_wakeup(const struct hopstitch_event *event, struct hopstitch_state *state)
{
    int64_t tid = number_in(event, "tid");
    set_name(state, tid, event, "comm");
    if (!is_text(status_of(state, tid), "running"))
        set_status(state, tid, "runnable");
}

static void on_fork(const struct hopstitch_event *event, struct hopstitch_state *state)
{
    int64_t child = number_in(event, "child_tid");
    set_name(state, child, event, "child_comm");
    set_status(state, child, "runnable");
}

static void on_free(const struct hopstitch_event *event, struct hopstitch_state *state)
{
    int64_t tid = number_in(event, "tid");
    set_status(state, tid, "exited");
    set_thread(state, tid, "/syscall", hopstitch_none());
}

/* The dump takes a while, so what the scheduler has said meanwhile is newer. */
static void on_dump(const struct hopstitch_event *event, struct hopstitch_state *state)
{
    int64_t tid = number_in(event, "tid"), status = number_in(event, "status");
    if (status_of(state, tid).kind != HOPSTITCH_NONE)
        return;
    set_name(state, tid, event, "name");
    if (status == DUMP_WAIT)
        set_status(state, tid, "blocked");
    else if (status == DUMP_WAIT_FORK || status == DUMP_WAIT_CPU)
        set_status(state, tid, "runnable");
    else if (status == DUMP_ZOMBIE || status == DUMP_DEAD)
        set_status(state, tid, "exited");
}

/* What follows `prefix`, or NULL. */
static inline const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static void on_scheduler(const char *what, const struct hopstitch_event *event, struct hopstitch_state *state)
{
    if (strcmp(what, "switch") == 0)
        on_switch(event, state);
    else if (after(what, "wakeup"))
        on_wakeup(event, state);
    else if (strcmp(what, "process_fork") == 0)
        on_fork(event, state);
    else if (strcmp(what, "process_free") == 0)
        on_free(event, state);
}

/* LTTng before 2.6 says sys_open and exit_syscall; since, syscall_entry_open and syscall_exit_open. */
static int on_kernel_event(const struct hopstitch_event *event, struct hopstitch_state *state)
{
    const char *type = after(event->type, "compat_") ?: event->type, *rest;
    if ((rest = after(type, "syscall_entry_") ?: after(type, "sys_")))
        set_thread(state, running_thread(state, event), "/syscall", hopstitch_text(rest));
    else if (after(type, "syscall_exit_") || after(type, "exit_syscall"))
        set_thread(state, running_thread(state, event), "/syscall", hopstitch_none());
    else if ((rest = after(type, "sched_")))
        on_scheduler(rest, event, state);
    else if (strcmp(type, "lttng_statedump_process_state") == 0)
        on_dump(event, state);
    return 0;
}

const struct native_hooks linux_hooks = {.event = on_kernel_event};
